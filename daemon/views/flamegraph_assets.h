/* The files under page/, as the build embeds them. */
#pragma once

extern const char flamegraph_markup[], flamegraph_style[], flamegraph_script[];
