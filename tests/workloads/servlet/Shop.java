import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** A web application in Tomcat, which sorts and formats. It prints the port that it listens on. */
public class Shop extends HttpServlet {
    private static final Pattern MARKUP = Pattern.compile("[<>&]");
    private static final List<Order> ORDERS = IntStream.range(0, 600)
            .mapToObj(number -> new Order("item <" + number + ">", number * 7919 % 1000 * 1.5))
            .collect(Collectors.toList());

    static class Order {
        final String name;
        final double price;

        Order(String name, double price) {
            this.name = name;
            this.price = price;
        }

        String row() {
            String text = MARKUP.matcher(name).replaceAll(
                    found -> "&#" + (int) found.group().charAt(0) + ";");

            return String.format("<li>%s %.2f</li>", text, price);
        }
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        String page = ORDERS.stream()
                .sorted(Comparator.comparingDouble((Order order) -> order.price).reversed())
                .limit(Integer.parseInt(request.getParameter("count")))
                .map(Order::row)
                .collect(Collectors.joining("", "<ul>", "</ul>"));

        response.setContentType("text/html; charset=utf-8");
        response.getWriter().write(page);
    }

    public static void main(String[] arguments) throws Exception {
        Tomcat tomcat = new Tomcat();

        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");

        Context context = tomcat.addContext("", null);

        Tomcat.addServlet(context, "shop", new Shop());
        context.addServletMappingDecoded("/page", "shop");
        tomcat.start();
        System.out.println(tomcat.getConnector().getLocalPort());
        tomcat.getServer().await();
    }
}
