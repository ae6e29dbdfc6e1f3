package known;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** Defines its own copies of the classes whose names hold "_of_00", with a tag in place of 00. */
class Loader extends ClassLoader {
    private static final String UNTAGGED = "_of_00";
    final String tagged;

    Loader(int tag) {
        tagged = (tag < 10 ? "_of_0" : "_of_") + tag;
    }

    static byte[] classFile(String name) {
        try {
            return Files.readAllBytes(Path.of(System.getProperty("java.class.path"),
                                              name.replace('.', '/') + ".class"));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (!name.contains(tagged))
            return super.loadClass(name, resolve);

        byte[] file = classFile(name.replace(tagged, UNTAGGED));
        file = new String(file, StandardCharsets.ISO_8859_1).replace(UNTAGGED, tagged)
                .getBytes(StandardCharsets.ISO_8859_1);
        return defineClass(name, file, 0, file.length);
    }
}
