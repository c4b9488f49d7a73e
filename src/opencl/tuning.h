// What `tune` found, and its file. docs/opencl.md describes the format.
#pragma once

#include <trefoil/status.h>

#include <map>
#include <string>
#include <vector>

#include "ops/fused_layer.h"
#include "ops/transformer_plans.h"

namespace trefoil::opencl {

struct WorkGroup {
  std::size_t x = 1;
  std::size_t y = 1;
};

/// How to run one layer.
struct Choice {
  std::string candidate;
  WorkGroup work_group;
};

/// One word, the same for layers that should run the same way.
std::string signature(const FusedPlan& plan);
std::string signature(const LowBitDensePlan& plan);
std::string signature(const AttentionPlan& plan);

class Tuning {
 public:
  /// No text at all is a tuning with nothing in it.
  static Result<Tuning> parse(const std::string& text);
  /// The text that was parsed, with its comments, order and line ends, changed only where `set` was called.
  std::string text() const;

  /// Null if that layer was not tuned on that device.
  template <class Plan>
  const Choice* find(const std::string& device, const Plan& plan) const {
    return devices_.empty() ? nullptr : find_layer(device, signature(plan));
  }
  bool names_candidate(const std::string& candidate) const;
  void set(const std::string& device, const std::string& signature, const Choice& choice);

 private:
  struct Layer {
    Choice choice;
    std::size_t line = 0;  ///< counted from 1; 0 if the text does not have it
    bool is_changed = false;
  };
  struct Section {
    std::map<std::string, Layer> layers;
    std::size_t last_line = 0;  ///< likewise
  };

  const Choice* find_layer(const std::string& device, const std::string& signature) const;

  std::vector<std::string> lines_;  ///< each with its line end
  std::string line_end_ = "\n";
  std::map<std::string, Section> devices_;  ///< by name
};

}  // namespace trefoil::opencl
