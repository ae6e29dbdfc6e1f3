/* The files under page/, as the build embeds them. */
#pragma once

extern const char page_markup[], page_style[], page_script[];
