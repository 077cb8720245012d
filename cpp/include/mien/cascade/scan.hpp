// The raw windows of either kind of cascade, before they are merged into objects.
#pragma once

#include "mien/cascade/classic/scan.hpp"
#include "mien/cascade/soft/scan.hpp"
