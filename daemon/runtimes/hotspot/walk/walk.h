/* Steps through the frames of HotSpot's generated code, and names them. */
#pragma once

#include "daemon/runtimes/hotspot/jvm.h"

/* The JVM must be attached. Returns whether it has added an [unknown java] frame. */
bool jvm_walk(struct jvm *jvm, struct process_view *view, struct managed_run *run);
