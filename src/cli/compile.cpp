#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/files.h"
#include "cli/terminal.h"

namespace trefoil::cli {
namespace {

using Json = nlohmann::ordered_json;

std::size_t flash_bytes(const codegen::Firmware& firmware) {
  std::size_t bytes = 0;
  for (const codegen::LayerReport& layer : firmware.layers) bytes += layer.flash_bytes;
  return bytes;
}

Json describe(const std::vector<Model::Port>& ports) {
  Json list = Json::array();
  for (const auto& [name, info, signature_name] : ports) {
    list.push_back({{"name", name},
                    {"type", to_string(info.data_type())},
                    {"shape", std::vector<std::int32_t>(info.shape().begin(), info.shape().end())}});
  }
  return list;
}

void print_json(const codegen::Firmware& firmware) {
  Json layers = Json::array();
  for (const codegen::LayerReport& layer : firmware.layers) {
    layers.push_back({{"name", layer.name},
                      {"op", layer.op},
                      {"kernel", layer.kernel},
                      {"memory", layer.memory},
                      {"ram_bytes", layer.ram_bytes},
                      {"flash_bytes", layer.flash_bytes}});
  }
  const Json report{{"arena_bytes", firmware.arena_bytes},   {"state_bytes", firmware.state_bytes},
                    {"flash_bytes", flash_bytes(firmware)},  {"inputs", describe(firmware.inputs)},
                    {"outputs", describe(firmware.outputs)}, {"layers", layers}};
  print({report.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace)});
}

void print_text(const codegen::Firmware& firmware) {
  Table table{{"op", "kernel", "memory", "RAM", "flash", "name"}};
  for (const codegen::LayerReport& layer : firmware.layers) {
    table.push_back({layer.op, layer.kernel, layer.memory, std::to_string(layer.ram_bytes),
                     std::to_string(layer.flash_bytes), layer.name});
  }
  print_table(table);
  print({"RAM: ", firmware.arena_bytes, " bytes of arena and ", firmware.state_bytes,
         " of state. Flash: ", flash_bytes(firmware), " bytes of weights and tables, and the code."});
}

}  // namespace

Status compile(const CompileArguments& arguments) {
  TREFOIL_LET(model, Model::load(arguments.model));
  TREFOIL_LET(firmware, codegen::compile(model, arguments.options));
  std::vector<NamedContents> files;
  files.reserve(firmware.files.size());
  for (codegen::File& file : firmware.files) files.push_back({file.path, std::move(file.contents)});
  TREFOIL_TRY(write_files(arguments.folder, files));
  (arguments.json ? print_json : print_text)(firmware);
  return {};
}

}  // namespace trefoil::cli
