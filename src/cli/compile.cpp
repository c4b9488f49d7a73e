#include <filesystem>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/generated_files.h"
#include "cli/input_shapes.h"
#include "cli/json.h"
#include "cli/terminal.h"

namespace trefoil::cli {
namespace {

std::size_t flash_bytes(const codegen::Firmware& firmware) {
  std::size_t bytes = 0;
  for (const codegen::LayerReport& layer : firmware.layers) bytes += layer.flash_bytes;
  return bytes;
}

void print_firmware_json(const codegen::Firmware& firmware) {
  std::vector<Json> layers;
  layers.reserve(firmware.layers.size());
  for (const codegen::LayerReport& layer : firmware.layers) {
    layers.push_back(Json::object({{"name", layer.name},
                                   {"op", layer.op},
                                   {"kernel", layer.kernel},
                                   {"memory", layer.memory},
                                   {"ram_bytes", layer.ram_bytes},
                                   {"flash_bytes", layer.flash_bytes},
                                   {"multiply_adds", layer.multiply_adds},
                                   {"estimated_instructions", layer.estimated_instructions}}));
  }
  Json::object({{"arena_bytes", firmware.arena_bytes},
                {"state_bytes", firmware.state_bytes},
                {"flash_bytes", flash_bytes(firmware)},
                {"dead_multiply_adds", firmware.dead_multiply_adds},
                {"inputs", describe_ports(firmware.inputs)},
                {"outputs", describe_ports(firmware.outputs)},
                {"layers", Json::array(layers)}})
      .print();
}

void print_firmware(const codegen::Firmware& firmware) {
  Table table{{"op", "kernel", "memory", "RAM", "flash", "multiply-adds", "estimated instructions", "name"}};
  std::int64_t multiply_adds = 0;
  for (const codegen::LayerReport& layer : firmware.layers) {
    table.push_back({layer.op, layer.kernel, layer.memory, std::to_string(layer.ram_bytes),
                     std::to_string(layer.flash_bytes), std::to_string(layer.multiply_adds),
                     std::to_string(layer.estimated_instructions), layer.name});
    multiply_adds += layer.multiply_adds;
  }
  print_table(table);
  if (firmware.dead_multiply_adds > 0) {
    print({"Dropping dead channels saved ", firmware.dead_multiply_adds, " of ",
           firmware.dead_multiply_adds + multiply_adds, " multiply-adds."});
  }
  print({"RAM: ", firmware.arena_bytes, " bytes of arena and ", firmware.state_bytes,
         " of state. Flash: ", flash_bytes(firmware), " bytes of weights and tables, and the code."});
}

}  // namespace

Status compile(const CompileArguments& arguments) {
  TREFOIL_LET(model, Model::load(arguments.model, arguments.limits));
  TREFOIL_LET(shapes, require_shapes(model, arguments.shapes));
  codegen::Options options = arguments.options;
  options.input_shapes = std::move(shapes);
  TREFOIL_LET(firmware, codegen::compile(model, options));
  std::vector<NamedContents> files;
  files.reserve(firmware.files.size());
  for (codegen::File& file : firmware.files) files.push_back({file.path, with_checksum(std::move(file.contents))});
  TREFOIL_TRY(check_replaceable(arguments.folder, files));
  for (const codegen::File& file : firmware.project_files) {
    const std::filesystem::path path = std::filesystem::path(arguments.folder) / file.path;
    std::error_code absent;
    if (!exists(symlink_status(path, absent)) && !is_regular_file(path.parent_path(), absent))
      files.push_back({file.path, file.contents});
  }
  TREFOIL_TRY(write_files(arguments.folder, files, files_of(model, arguments.model)));
  (arguments.json ? print_firmware_json : print_firmware)(firmware);
  return {};
}

}  // namespace trefoil::cli
