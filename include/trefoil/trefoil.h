// Includes the whole C++ API, except the headers for firmware. The library reports errors by returning a Status, prints
// nothing and has no mutable globals.
#pragma once

#include <trefoil/audio.h>
#include <trefoil/context.h>
#include <trefoil/evaluation.h>
#include <trefoil/graph.h>
#include <trefoil/layers.h>
#include <trefoil/model.h>
#include <trefoil/network.h>
#include <trefoil/quantize.h>
#include <trefoil/tensor.h>
#include <trefoil/tune.h>
