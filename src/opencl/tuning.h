// What `tune` found, and its file. docs/opencl.md describes the format.
#pragma once

#include <trefoil/status.h>

#include <map>
#include <string>

#include "ops/chained_convolution.h"

namespace trefoil::opencl {

struct WorkGroup {
  std::size_t x = 1;
  std::size_t y = 1;
};

/// How to run one layer.
struct Choice {
  std::string row;
  WorkGroup work_group;
};

/// One word, the same for layers that should run the same way.
std::string signature(const ChainedPlan& plan);

class Tuning {
 public:
  /// No text at all is a tuning with nothing in it.
  static Result<Tuning> parse(const std::string& text);
  std::string text() const;

  /// Null if that layer was not tuned on that device.
  const Choice* find(const std::string& device, const ChainedPlan& plan) const;
  bool names_row(const std::string& row) const;
  void set(const std::string& device, const ChainedPlan& plan, const Choice& choice);

 private:
  std::map<std::string, std::map<std::string, Choice>> devices_;
};

}  // namespace trefoil::opencl
