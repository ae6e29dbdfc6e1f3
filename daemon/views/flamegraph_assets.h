/* The files in assets/, which the build embeds in the program. */
#pragma once

extern const char flamegraph_markup[], flamegraph_style[], flamegraph_script[];
