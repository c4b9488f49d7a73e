// The device report's measurements on one setup, as many as fit before a deadline.
#pragma once

#include <map>

#include "cli/bench/sampling.h"
#include "cli/bench/setups.h"
#include "cli/bench/standard_networks.h"
#include "cli/standard_layers.h"

namespace trefoil::cli {

/// What is to be measured on every setup, the most telling first.
struct Agenda {
  struct NetworkItem {
    StandardNetwork network;
    StandardType type;
  };
  struct LayerItem {
    StandardLayer layer;
    StandardType type;
  };

  /// With the peaks.
  std::size_t size() const { return std::size(kStandardTypes) + 1 + networks.size() + layers.size(); }

  int warmup;
  int runs;
  std::vector<NetworkItem> networks{};
  std::vector<LayerItem> layers{};
};

/// What the surveys of all setups add to.
struct Findings {
  std::vector<Record> hardware_peaks;
  std::vector<Record> peaks;
  std::vector<Record> networks;
  std::vector<Record> layers;
  std::vector<Record> layers_on_fewer_threads;
  std::vector<Record> left_out;
  /// Drawing millions of weights takes a slow device seconds, so each model is built once.
  std::map<std::pair<std::string, DataType>, Model> models;
};

/// Calls `announce` before each item of the agenda, whether or not there is time for it.
Status survey(const Setup& setup, const Agenda& agenda, const Deadline& deadline,
              const std::function<void(const std::string&)>& announce, Findings& findings);

}  // namespace trefoil::cli
