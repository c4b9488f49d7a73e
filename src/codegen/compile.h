// Turns a model into C++ for a microcontroller, ahead of time. docs/microcontrollers.md describes the result.
#pragma once

#include <trefoil/model.h>

#include <optional>
#include <string>
#include <vector>

#include "codegen/target.h"

namespace trefoil::codegen {

struct Options {
  const Target* target = &kTargets[0];
  /// Begins the names of the files and of everything that they export.
  std::string name = "model";
  /// For the arena and the state together.
  std::optional<std::size_t> max_ram;
  std::vector<Shape> input_shapes;
  std::vector<std::string> taps;
  bool bfloat16 = false;
  /// Empty for the linker's usual ones.
  std::string weights_section;
  std::string arena_section;
};

struct File {
  std::string path;  ///< inside the folder
  std::string contents;
};

struct LayerReport {
  std::string name;
  std::string op;
  std::string kernel;
  std::string memory;  ///< "whole", "overlapped" or "streamed"
  std::size_t ram_bytes = 0;
  std::size_t flash_bytes = 0;  ///< of the constants that no earlier layer has
  std::int64_t multiply_adds = 0;
  std::int64_t estimated_instructions = 0;
};

struct Firmware {
  std::vector<File> files;
  std::vector<Model::Port> inputs;
  std::vector<Model::Port> outputs;
  std::vector<LayerReport> layers;
  std::size_t arena_bytes = 0;
  std::size_t state_bytes = 0;
  bool checks_indices = false;
  std::int64_t dead_multiply_adds = 0;  ///< of the channels that were dropped
  /// These never replace a file: the folder may be the user's own, or hold another model.
  std::vector<File> project_files{};
};

Result<Firmware> compile(const Model& model, const Options& options);

}  // namespace trefoil::codegen
