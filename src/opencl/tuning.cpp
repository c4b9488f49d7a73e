#include "opencl/tuning.h"

#include <algorithm>
#include <sstream>

#include "core/error.h"

namespace trefoil::opencl {
namespace {

constexpr int kFormat = 1;
constexpr std::size_t kLargestWorkGroup = 1024;

// As it survives a line of text, where '#' begins a comment.
std::string single_spaced(const std::string& text) {
  std::istringstream words(text.substr(0, text.find('#')));
  std::string result;
  for (std::string word; words >> word;) result += (result.empty() ? "" : " ") + word;
  return result;
}

std::string rest_of(std::istream& line) {
  std::string rest;
  std::getline(line, rest);
  return single_spaced(rest);
}

// With their ends, which may be LF, CRLF or CR.
std::vector<std::string> split_lines(const std::string& text) {
  std::vector<std::string> lines;
  for (std::size_t start = 0; start < text.size(); start += lines.back().size()) {
    const std::size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    lines.push_back(text.substr(start, end - start + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1)));
  }
  return lines;
}

// Files that were joined or pasted together can have a byte order mark on any line.
std::size_t mark_length(const std::string& line) { return line.rfind("\xEF\xBB\xBF", 0) == 0 ? 3 : 0; }

// Where the line's comment or its end begins, with the blanks before it.
std::size_t words_end(const std::string& line) {
  return line.substr(0, line.find('#')).find_last_not_of(" \t\r\n") + 1;
}

Status check_heading(const std::string& line) {
  std::istringstream words(line);
  std::string product;
  std::string kind;
  int format = 0;
  if (!(words >> product >> kind >> format) || product != "trefoil" || kind != "tuning") {
    return failure(StatusCode::BadFile, "not a tuning file", "it does not begin with 'trefoil tuning' in UTF-8");
  }
  if (format == kFormat) return {};
  return failure(StatusCode::BadFile, "unknown tuning format", "it is ", format, "; this version reads ", kFormat);
}

bool read_choice(const std::string& line, std::string& layer, Choice& choice) {
  std::istringstream words(line.substr(0, words_end(line)));
  std::string keyword;
  auto& [x, y] = choice.work_group;
  if (!(words >> keyword >> layer >> choice.candidate >> x >> y) || keyword != "layer") return false;
  return rest_of(words).empty() && x > 0 && y > 0 && x <= kLargestWorkGroup && y <= kLargestWorkGroup;
}

}  // namespace

std::string signature(const FusedPlan& plan) {
  const ConvolutionPlan& layer = plan.convolution;
  const auto both = [&](std::int32_t WindowAxis::*member) { return join({layer.y.*member, "x", layer.x.*member}); };
  return join({layer.input.type,
               ",n",
               layer.batch,
               ",i",
               both(&WindowAxis::input),
               "x",
               layer.input_channels(),
               ",o",
               both(&WindowAxis::output),
               "x",
               layer.output_channels(),
               ",k",
               both(&WindowAxis::size),
               ",s",
               both(&WindowAxis::stride),
               ",d",
               both(&WindowAxis::dilation),
               ",g",
               layer.groups,
               layer.transposed ? ",transposed" : "",
               plan.post_ops.empty() ? "" : ",chained",
               layer.constant_weights ? "" : ",variable"});
}

// A language model meets every length of prompt and of history, so these two say only whether there is one token.
std::string signature(const LowBitDensePlan& plan) {
  return join({"low_bit,w", plan.bits, ",i", plan.depth, ",o", plan.outputs, ",b", plan.block_size,
               plan.rows == 1 ? ",one_row" : ",rows"});
}

std::string signature(const AttentionPlan& plan) {
  return join({"attention,n", plan.batches, ",h", plan.heads, ",g", plan.heads / plan.group, ",d", plan.depth, "x",
               plan.value_depth, plan.queries == 1 ? ",one_query" : ",queries"});
}

Result<Tuning> Tuning::parse(const std::string& text) {
  Tuning tuning;
  std::vector<std::string> lines = split_lines(text);
  bool has_heading = false;
  bool has_comment = false;
  Section* section = nullptr;
  for (std::size_t number = 1; number <= lines.size(); ++number) {
    const std::string line = lines[number - 1].substr(mark_length(lines[number - 1]));
    std::istringstream words(line);
    std::string keyword;
    if (!(words >> keyword)) continue;
    std::string layer;
    Choice choice;
    if (keyword[0] == '#') {
      has_comment = true;
    } else if (!has_heading || keyword == "trefoil") {
      TREFOIL_TRY(check_heading(line));
      has_heading = true;
      section = nullptr;
    } else if (keyword == "device") {
      section = &tuning.devices_[rest_of(words)];
      section->last_line = number;
    } else if (section != nullptr && read_choice(line, layer, choice)) {
      section->layers[layer] = {choice, number};
      section->last_line = number;
    } else {
      return failure(StatusCode::BadFile, "the tuning file is damaged", "line ", number,
                     " is neither 'device NAME' nor, after one, 'layer SIGNATURE KERNEL X Y' with X and Y from 1 to ",
                     kLargestWorkGroup);
    }
  }
  if (!has_heading) return has_comment ? Result<Tuning>(check_heading("")) : tuning;
  if (const std::size_t end = lines[0].find_first_of("\r\n"); end != std::string::npos) {
    tuning.line_end_ = lines[0].substr(end);
  }
  if (text.back() != '\n' && text.back() != '\r') lines.back() += tuning.line_end_;
  tuning.lines_ = std::move(lines);
  return tuning;
}

std::string Tuning::text() const {
  std::vector<std::string> lines = lines_;
  if (lines.empty()) lines.push_back(join({"trefoil tuning ", kFormat, line_end_}));
  for (const auto& [device, section] : devices_) {
    if (section.last_line == 0) lines.push_back(join({line_end_, "device ", device, line_end_}));
    std::string added;
    for (const auto& [name, layer] : section.layers) {
      if (!layer.is_changed) continue;
      const auto& [candidate, group] = layer.choice;
      const std::string words = join({"layer ", name, " ", candidate, " ", group.x, " ", group.y});
      if (layer.line == 0) {
        added += words + line_end_;
      } else {
        lines[layer.line - 1].replace(0, words_end(lines[layer.line - 1]), words);
      }
    }
    (section.last_line == 0 ? lines.back() : lines[section.last_line - 1]) += added;
  }
  std::string text;
  for (const std::string& line : lines) text += line;
  return text;
}

const Choice* Tuning::find_layer(const std::string& device, const std::string& signature) const {
  const auto section = devices_.find(single_spaced(device));
  if (section == devices_.end()) return nullptr;
  const auto found = section->second.layers.find(signature);
  return found != section->second.layers.end() ? &found->second.choice : nullptr;
}

bool Tuning::names_candidate(const std::string& candidate) const {
  for (const auto& [device, section] : devices_) {
    for (const auto& [name, layer] : section.layers) {
      if (layer.choice.candidate == candidate) return true;
    }
  }
  return false;
}

void Tuning::set(const std::string& device, const std::string& signature, const Choice& choice) {
  Layer& layer = devices_[single_spaced(device)].layers[signature];
  layer.choice = choice;
  layer.is_changed = true;
}

}  // namespace trefoil::opencl
