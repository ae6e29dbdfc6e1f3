#include "daemon/views/flamegraph_assets.h"

/* The compiler does not track files that .incbin reads, so the Makefile lists them. */
#define SOURCE(name) ".incbin \"daemon/views/assets/" name "\"\n"
#define EMBED(symbol, sources)                                                                     \
	__asm__(".pushsection .rodata\n.balign 8\n.global " #symbol "\n" #symbol ":\n" sources     \
		".byte 0\n.popsection")

EMBED(flamegraph_markup, SOURCE("flamegraph.html"));
EMBED(flamegraph_style, SOURCE("flamegraph.css") SOURCE("timeline.css") SOURCE("overview.css"));
/* clang-format off */
EMBED(flamegraph_script,
      SOURCE("text.js")
      SOURCE("profile.js")
      SOURCE("names.js")
      SOURCE("search.js")
      SOURCE("prefixes.js")
      SOURCE("stacks.js")
      SOURCE("noise.js")
      SOURCE("times.js")
      SOURCE("clock.js")
      SOURCE("shape.js")
      SOURCE("tree.js")
      SOURCE("chart.js")
      SOURCE("paint.js")
      SOURCE("graph.js")
      SOURCE("panels.js")
      SOURCE("filters.js")
      SOURCE("activity.js")
      SOURCE("tracks.js")
      SOURCE("brush.js")
      SOURCE("timeline.js")
      SOURCE("range.js")
      SOURCE("overview.js")
      SOURCE("summary.js")
      SOURCE("main.js"));
/* clang-format on */
