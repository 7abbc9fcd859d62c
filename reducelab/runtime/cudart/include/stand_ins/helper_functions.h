// In place of the header of that name in NVIDIA's samples. Programs rely on what it includes.
#pragma once

#include <assert.h>
#include <math.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "helper_string.h"
#include "helper_timer.h"
