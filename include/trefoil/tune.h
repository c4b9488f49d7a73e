#pragma once

#include <trefoil/network.h>

#include <functional>
#include <string>

namespace trefoil {

struct TuneProgress {
  double fraction = 0;  ///< of the search, or of the time if that is further along; the last call has 1
  /// The layers timed so far, added up: as the context would have run them, and at their best.
  double before_ms = 0;
  double after_ms = 0;
  int trials = 0;
  int rejected = 0;  ///< trials that failed or gave a wrong result
};

struct TuneOptions {
  /// No trial starts after this long. What was found by then is kept.
  double seconds = 60;
  /// As the network will be configured: shapes and half precision make different layers.
  NetworkOptions network{};
  /// Called on the caller's thread after each trial. Returning false ends the search early.
  std::function<bool(const TuneProgress&)> progress{};
};

/// Searches for the fastest kernel and work-group for each convolution and dense layer of a model on an OpenCL device,
/// and checks each candidate's output against the CPU's. Returns text for `ContextOptions::tuning`, which includes all
/// that the context was created with, so one file can grow to cover many models and devices. The context is unchanged.
TREFOIL_API Result<std::string> tune(const Context& context, const Model& model, const TuneOptions& options = {});

}  // namespace trefoil
