#pragma once

#include <trefoil/status.h>

#include <cstdint>
#include <string>
#include <vector>

/// Any file that libsndfile reads, with its channels averaged. Another sample rate is refused.
trefoil::Result<std::vector<std::int16_t>> read_wav(const std::string& path, int sample_rate);
