#include "formats/onnx/slides.h"

#include <algorithm>

#include "core/fixed_point.h"
#include "core/types.h"
#include "ops/window.h"

namespace trefoil::onnx {
namespace {

std::string padding_rule(NodeImport& n) {
  return n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

}  // namespace

bool pads_to_same(NodeImport& n) { return padding_rule(n).rfind("SAME", 0) == 0; }
bool pads_end_more(NodeImport& n) { return padding_rule(n) == "SAME_UPPER"; }

Slides read_slides(NodeImport& n, const Shape& input, const Integers& sizes) {
  const std::size_t count = sizes.size();
  const Integers strides = n.list("strides", Integers(count, 1));
  const Integers dilations = n.list("dilations", Integers(count, 1));
  const Integers pads = n.list("pads", Integers(2 * count, 0));
  if (!n.require(count > 0 && static_cast<int>(count) == input.rank() - 2 && strides.size() == count &&
                     dilations.size() == count && pads.size() == 2 * count,
                 "the window, strides, dilations and pads must each suit the input's axes after its channels")) {
    return {};
  }
  Slides slides;
  for (std::size_t i = 0; i < count; ++i) {
    Slide slide{input[static_cast<int>(i) + 2], sizes[i], strides[i], dilations[i], pads[i], pads[i + count]};
    const ops::Window window{
        {1, slide.size}, {1, slide.stride}, {1, slide.dilation}, {0, 0, slide.before, slide.after}};
    if (!n.check(window.check()) || !n.require(slide.input <= ops::kMaxWindowReach, "the image is too large")) {
      return {};
    }
    if (pads_to_same(n)) {
      const std::int32_t last = (divide_up(slide.input, slide.stride) - 1) * slide.stride;
      slide.set_padding(std::max(last + slide.reach() - slide.input, 0), pads_end_more(n));
    }
    slides.push_back(slide);
  }
  return slides;
}

}  // namespace trefoil::onnx
