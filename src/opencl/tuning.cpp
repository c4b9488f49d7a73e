#include "opencl/tuning.h"

#include <sstream>

#include "core/error.h"

namespace trefoil::opencl {
namespace {

constexpr int kFormat = 1;
constexpr std::size_t kLargestWorkGroup = 1024;

// As it survives a line of text.
std::string single_spaced(const std::string& text) {
  std::istringstream words(text);
  std::string result;
  for (std::string word; words >> word;) result += (result.empty() ? "" : " ") + word;
  return result;
}

std::string rest_of(std::istream& line) {
  std::string rest;
  std::getline(line, rest);
  return single_spaced(rest);
}

Status check_heading(std::string line) {
  if (line.rfind("\xEF\xBB\xBF", 0) == 0) line.erase(0, 3);
  std::istringstream words(line);
  std::string product;
  std::string kind;
  int format = 0;
  if (!(words >> product >> kind >> format) || product != "trefoil" || kind != "tuning") {
    return failure(StatusCode::BadFile, "not a tuning file", "it does not begin with 'trefoil tuning'");
  }
  if (format == kFormat) return {};
  return failure(StatusCode::BadFile, "unknown tuning format", "it is ", format, "; this version reads ", kFormat);
}

bool read_choice(std::istream& words, std::map<std::string, Choice>& layers) {
  std::string layer;
  Choice choice;
  auto& [x, y] = choice.work_group;
  if (!(words >> layer >> choice.row >> x >> y) || !rest_of(words).empty()) return false;
  if (x == 0 || y == 0 || x > kLargestWorkGroup || y > kLargestWorkGroup) return false;
  layers[layer] = choice;
  return true;
}

}  // namespace

std::string signature(const ChainedPlan& plan) {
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
               plan.is_chained() ? ",chained" : "",
               layer.constant_weights ? "" : ",variable"});
}

Result<Tuning> Tuning::parse(const std::string& text) {
  Tuning tuning;
  std::istringstream lines(text);
  std::string line;
  if (!std::getline(lines, line)) return tuning;
  TREFOIL_TRY(check_heading(line));
  std::map<std::string, Choice>* layers = nullptr;
  for (int number = 2; std::getline(lines, line); ++number) {
    std::istringstream words(line);
    std::string keyword;
    if (!(words >> keyword) || keyword[0] == '#') continue;
    if (keyword == "device") {
      layers = &tuning.devices_[rest_of(words)];
    } else if (keyword != "layer" || layers == nullptr || !read_choice(words, *layers)) {
      return failure(StatusCode::BadFile, "the tuning file is damaged", "line ", number,
                     " is neither 'device NAME' nor, after one, 'layer SIGNATURE ROW X Y' with X and Y from 1 to ",
                     kLargestWorkGroup);
    }
  }
  return tuning;
}

std::string Tuning::text() const {
  std::string text = join({"trefoil tuning ", kFormat, "\n"});
  for (const auto& [device, layers] : devices_) {
    text += join({"\ndevice ", device, "\n"});
    for (const auto& [layer, choice] : layers) {
      text += join({"layer ", layer, " ", choice.row, " ", choice.work_group.x, " ", choice.work_group.y, "\n"});
    }
  }
  return text;
}

const Choice* Tuning::find(const std::string& device, const ChainedPlan& plan) const {
  if (devices_.empty()) return nullptr;
  const auto layers = devices_.find(single_spaced(device));
  if (layers == devices_.end()) return nullptr;
  const auto found = layers->second.find(signature(plan));
  return found != layers->second.end() ? &found->second : nullptr;
}

bool Tuning::names_row(const std::string& row) const {
  for (const auto& [device, layers] : devices_) {
    for (const auto& [layer, choice] : layers) {
      if (choice.row == row) return true;
    }
  }
  return false;
}

void Tuning::set(const std::string& device, const ChainedPlan& plan, const Choice& choice) {
  devices_[single_spaced(device)][signature(plan)] = choice;
}

}  // namespace trefoil::opencl
