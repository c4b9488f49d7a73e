// The library's messages are written for programs that call it, and know nothing of the command's flags.
#pragma once

#include <string>

namespace trefoil::cli {

/// `message` with what the command's user can do in place of any advice for C++.
std::string without_cpp_advice(std::string message);

/// The same, followed by a line for each flag that bears on the message.
std::string with_flag_advice(const std::string& message);

}  // namespace trefoil::cli
