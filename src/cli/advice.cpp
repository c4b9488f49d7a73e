#include "cli/advice.h"

#include <string_view>

namespace trefoil::cli {
namespace {

struct Advice {
  std::string_view phrase;  ///< as the library words it; tests/cli/test_messages.py notices if that changes
  std::string_view text;
};

constexpr Advice kCustomOperatorAdvice{
    "an app can supply it in NetworkOptions::custom_operators",
    "only an app that uses the library, or firmware from `trefoil compile`, can supply it"};

constexpr Advice kFlagAdvice[] = {
    {"the limit on tensor bytes", "--max-tensor-bytes sets this limit."},
    {"the limit on total bytes", "--max-total-bytes sets this limit."},
    {"the limit on nodes", "--max-nodes sets this limit."},
    {"the limit on nesting", "--max-nesting sets this limit."},
    {"the limit on iterations", "--max-iterations sets this limit."},
    {"the least RAM that it can reach", "--max-ram sets this limit."},
    {"' was given shape ", "--shape needs one number for each axis of the input."},
    {"unknown tap: ", "--tap takes the name of a tensor, as `trefoil check` lists them."},
    {"the name must be a C identifier", "Give another --name."},
    {"the name is that of a system header", "Give another --name."},
    {"a section's name takes", "Give another --weights-section or --arena-section."},
    {"the percentile is out of range", "Give another --percentile."},
    {"the least cosine is out of range", "Give another --min-cosine."},
    {"too far from the float one", "Give a lower --min-cosine, or a wider --scheme."},
    {"no layer can be kept in int16", "Leave out --keep-int16, or give another --scheme."},
    {"unknown layer: ", "--keep-int16, --keep-dynamic and --keep-float take a layer's name or its operator."},
};

}  // namespace

std::string without_cpp_advice(std::string message) {
  const auto& [phrase, text] = kCustomOperatorAdvice;
  for (std::size_t at = 0; (at = message.find(phrase, at)) != std::string::npos; at += text.size()) {
    message.replace(at, phrase.size(), text);
  }
  return message;
}

std::string with_flag_advice(const std::string& message) {
  std::string advised = without_cpp_advice(message);
  for (const auto& [phrase, text] : kFlagAdvice) {
    if (message.find(phrase) != std::string::npos) advised.append("\n").append(text);
  }
  return advised;
}

}  // namespace trefoil::cli
