// The formulas of docs/audio.md in double, with a plain DFT and the C library's functions.
#pragma once

#include <trefoil/audio.h>

#include <cstdint>
#include <vector>

namespace trefoil::test {

using Sound = std::vector<std::int16_t>;
using RealFrames = std::vector<std::vector<double>>;

/// Gain control rounds down, so an error of any size can move a result by a whole step. What it rounds is first
/// multiplied by `nudge`, with which two calls bracket the right answers.
RealFrames oracle_frames(const audio::FrontEndOptions& options, const Sound& sound, double nudge = 1);

}  // namespace trefoil::test
