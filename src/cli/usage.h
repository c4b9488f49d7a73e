// The help and the usage errors, in plain words instead of CLI11's notation.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdint>
#include <string>
#include <vector>

namespace trefoil::cli {

/// A formatter for CLI11. It adds an option's choices, default and prerequisites to its description, and shows the
/// command's footer as its example.
std::string format_help(const CLI::App* command, const std::string& path, CLI::AppFormatMode mode);

/// What is wrong with the command line that `app` has just refused, and where to read more.
std::string explain_usage_error(const CLI::App& app, const CLI::ParseError& error);

// These check a value before CLI11 converts it, so that a refusal says what is accepted.

CLI::Validator whole_number(std::uint64_t least = 0, std::uint64_t most = UINT64_MAX);
CLI::Validator real_number();
CLI::Validator positive_number();
/// Turns a size such as 12K into bytes.
CLI::Validator size_in_bytes();

/// Restricts `option` to `words`, and lists them in its help.
CLI::Option* limit_to(CLI::Option* option, const std::vector<std::string>& words);

}  // namespace trefoil::cli
