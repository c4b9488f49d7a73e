#include "codegen/interface.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "codegen/literals.h"
#include "core/error.h"
#include "micro/kernels/arena.h"

namespace trefoil::codegen {
namespace {

constexpr const char* kShared = R"(
// The same for all models.
#ifndef TREFOIL_OK
#define TREFOIL_OK 0
#define TREFOIL_ARENA_TOO_SMALL (-1)
#define TREFOIL_ARENA_MISALIGNED (-2)
#define TREFOIL_SELF_TEST_FAILED (-3)

// Lent to a hook for one call. It must not write to its inputs.
typedef struct {
  void* data;
  size_t bytes;
  const int32_t* shape;
  size_t rank;
  float scale;  // 0 unless it is quantised
  int32_t zero_point;
} trefoil_hook_tensor;
#endif
)";

std::string upper_case(std::string text) {
  std::transform(text.begin(), text.end(), text.begin(), [](unsigned char c) { return std::toupper(c); });
  return text;
}

std::string ports(const char* role, const std::vector<Model::Port>& list, const Options& options) {
  std::string text;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const auto& [name, info, signature_name] = list[i];
    const std::string function = join({options.name, "_", role, i});
    const std::string macro = "#define " + upper_case(function);
    text += join({"\n// '", quotable(name), "': ", info.data_type(), " ", info.shape(), "\n", macro, "_COUNT ",
                  info.element_count(), "\n"});
    if (info.quantization().scale() > 0) {
      text += join({macro, "_SCALE ", literal(info.quantization().scale()), "\n", macro, "_ZERO_POINT (",
                    info.quantization().zero_point(), ")\n"});
    }
    text += join({c_type(info.data_type()), "* ", function, "(void* arena);\n"});
  }
  return text;
}

// It has a guard of its own, as the header of another model may have come first.
std::string index_error_declarations(const Options& options) {
  return join({R"(
#ifndef TREFOIL_INDEX_OUT_OF_RANGE
#define TREFOIL_INDEX_OUT_OF_RANGE (-4)
typedef struct {
  const char* node;
  int64_t index;
} trefoil_index_error;
#endif

// Which gather or scatter got which index. Valid after a run has returned TREFOIL_INDEX_OUT_OF_RANGE, until the arena
// is written again.
trefoil_index_error )",
               options.name, "_index_error(const void* arena);\n"});
}

std::string hook_declarations(const std::deque<Hook>& hooks) {
  std::set<std::string> functions;
  for (const Hook& hook : hooks) functions.insert(hook.function);
  std::string text =
      "\n// Custom operators, for you to define. A result other than 0 ends the run, and is what it returns.\n";
  for (const std::string& function : functions) {
    text += join({"int ", function,
                  "(const trefoil_hook_tensor* inputs, size_t input_count, const trefoil_hook_tensor* outputs,\n",
                  "    size_t output_count, const uint8_t* options, size_t option_bytes);\n"});
  }
  return text;
}

}  // namespace

std::string banner(const Options& options) {
  return join({"// Made by trefoil compile, for ", options.target->name,
               ". Compiling again replaces this file, unless it was edited.\n"});
}

std::string check_arena(const Options& options) {
  const std::string prefix = upper_case(options.name);
  return join({"  if (arena == nullptr || arena_bytes < ", prefix, "_ARENA_BYTES) return TREFOIL_ARENA_TOO_SMALL;\n",
               "  if (reinterpret_cast<uintptr_t>(arena) % ", prefix,
               "_ARENA_ALIGNMENT != 0) return TREFOIL_ARENA_MISALIGNED;\n"});
}

std::string write_header(const Firmware& firmware, const std::deque<Hook>& hooks, const Options& options) {
  const std::string& name = options.name;
  const std::string prefix = upper_case(name);
  const std::string section = options.arena_section.empty() ? "" : ", section(\"" + options.arena_section + "\")";
  const std::string self_test =
      join({"\n// Runs the model on a made-up input and compares the outputs with the host's. It leaves the state "
            "reset.\nint ",
            name, "_self_test(void* arena, size_t arena_bytes);\n"});
  return join(
      {banner(options),
       "#pragma once\n\n#include <stddef.h>\n#include <stdint.h>\n\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n",
       kShared,
       "\n// The arena is yours. It holds the inputs, the outputs and all between, and nothing from one run to the\n",
       "// next, so models that take turns can share one.\n#define ",
       prefix,
       "_ARENA_BYTES ",
       firmware.arena_bytes,
       "\n#define ",
       prefix,
       "_ARENA_ALIGNMENT ",
       micro::kArenaAlignment,
       "\n#define ",
       prefix,
       "_ARENA(name) uint8_t name[",
       prefix,
       "_ARENA_BYTES] __attribute__((aligned(",
       micro::kArenaAlignment,
       ")",
       section,
       "))\n",
       ports("input", firmware.inputs, options),
       ports("output", firmware.outputs, options),
       "\n// Write the inputs before every run: it uses them up. The outputs last until the arena is reused.\n",
       firmware.state_bytes == 0 ? "// Threads and interrupts may run it at once, each with its own arena.\nint "
                                 : "// The model has state, so runs and resets must take turns.\nint ",
       name,
       "_run(void* arena, size_t arena_bytes);\n\n// Puts the model's state, which is ",
       firmware.state_bytes,
       " bytes of static data, back to how it starts.\nvoid ",
       name,
       "_reset(void);\n",
       firmware.checks_indices ? index_error_declarations(options) : "",
       hooks.empty() ? self_test : hook_declarations(hooks),
       "\n#ifdef __cplusplus\n}\n#endif\n"});
}

}  // namespace trefoil::codegen
