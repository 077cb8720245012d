// Everything needed to detect objects and fit landmarks. See docs/cpp.md.
#pragma once

#include "mien/find/bundled.hpp"
#include "mien/find/find.hpp"
