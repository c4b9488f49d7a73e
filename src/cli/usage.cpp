#include "cli/usage.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "cli/terminal.h"

namespace trefoil::cli {
namespace {

constexpr std::size_t kHelpIndent = 28;
constexpr std::size_t kHelpWidth = 100;

/// As in "a, b or c".
std::string as_alternatives(const std::vector<std::string>& words) {
  std::string list;
  for (std::size_t i = 0; i < words.size(); ++i)
    list += (i == 0 ? "" : i + 1 < words.size() ? ", " : " or ") + words[i];
  return list;
}

/// A term, and beside it a description that is wrapped at spaces.
std::string help_entry(const std::string& term, const std::string& description) {
  std::string lines;
  std::string line = "  " + term;
  std::istringstream words(description);
  bool is_first = true;
  for (std::string word; words >> word; is_first = false) {
    if (is_first ? line.size() + 2 > kHelpIndent : line.size() + 1 + word.size() > kHelpWidth) {
      lines += line + "\n";
      line.clear();
    }
    line.resize(std::max(line.size() + 1, kHelpIndent), ' ');
    line += word;
  }
  return lines + line + "\n";
}

/// As in "--threads N". A flag has no value to name.
std::string with_value(const std::string& name, const CLI::Option& option) {
  const bool has_value = option.nonpositional() && option.get_expected_min() > 0;
  return has_value ? name + " " + option.get_type_name() : name;
}

std::string option_entry(const CLI::Option& option) {
  std::string names = option.get_positional() ? option.get_name() : "";
  for (const std::string& name : option.get_snames()) names += (names.empty() ? "-" : ", -") + name;
  for (const std::string& name : option.get_lnames()) names += (names.empty() ? "--" : ", --") + name;
  std::string description = option.get_description();
  if (option.get_expected_min() > 0 && !option.get_default_str().empty()) {
    description += " The default is " + option.get_default_str() + ".";
  }
  for (const CLI::Option* needed : option.get_needs()) description += " Use it with " + needed->get_name() + ".";
  return help_entry(with_value(names, option), description);
}

std::string usage_line(const CLI::App& command, const std::string& path) {
  std::string line = "Usage: " + path;
  if (command.get_parent() == nullptr) line += " COMMAND";
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_required()) {
      line += " " + with_value(option->get_name(), *option);
    } else if (option->get_positional()) {
      line += " [" + option->get_name() + "]";
    }
  }
  return line + " [options]\n";
}

/// The options whose names begin like `word`, as a question, or nothing.
std::string suggest_option(const CLI::App& command, const std::string& word) {
  std::vector<std::string> near;
  for (const CLI::Option* option : command.get_options()) {
    const std::string name = option->get_name();
    if (word.size() > 2 && (name.rfind(word, 0) == 0 || word.rfind(name, 0) == 0)) near.push_back(name);
  }
  return near.empty() ? "" : "; did you mean " + as_alternatives(near) + "?";
}

std::string explain_extra_word(const CLI::App& command, const std::string& word) {
  const std::string name = word.substr(0, word.find('='));
  // After a bare "--", even the name of a real option is only an argument.
  if (name.size() > 1 && name[0] == '-' && command.get_option_no_throw(name) == nullptr) {
    return "unknown option '" + name + "'" + suggest_option(command, name);
  }
  if (command.get_parent() != nullptr) return "unexpected argument '" + word + "'";
  std::vector<std::string> names;
  for (const CLI::App* each : command.get_subcommands({})) names.push_back(each->get_name());
  return "unknown command '" + word + "'; expected " + as_alternatives(names);
}

/// CLI11's errors carry only text, which begins with the option's name.
std::string explain_count(const CLI::App& command, const std::string& message) {
  const std::string name = message.substr(0, message.find(':'));
  const CLI::Option* option = command.get_option_no_throw(name);
  if (option == nullptr) return message;
  if (option->get_expected_min() > 1) return "expected " + with_value(name, *option);
  if (option->count() > 1 && message.find("missing") == std::string::npos) return name + " may be given only once";
  return name + " needs a value, as in " + with_value(name, *option);
}

std::string explain(const CLI::App& app, const CLI::App& command, const CLI::ParseError& error) {
  std::string message = error.what();
  const std::string kind = error.get_name();
  // A mistyped option is the likely reason why a required one is missing, so it comes first.
  const std::vector<std::string> extras = app.remaining(/*recurse=*/true);
  const auto extra = std::find_if(extras.begin(), extras.end(), [](const std::string& word) { return word != "--"; });
  if (extra != extras.end()) return explain_extra_word(app.remaining().empty() ? command : app, *extra);
  if (kind == "ArgumentMismatch") return explain_count(command, message);
  if (kind == "ExcludesError") return CLI::detail::find_and_replace(message, " excludes ", " cannot be used with ");
  // Every option with a value has a check of its own, which leaves only flags such as --json=maybe.
  if (const std::size_t dashes = message.find("--"); kind == "ConversionError" && dashes != std::string::npos) {
    return message.substr(dashes, message.find_first_of(" :", dashes) - dashes) + " takes no value";
  }
  return message;
}

CLI::Validator accepting(const std::string& accepted, const std::function<bool(std::string&)>& accepts) {
  const auto check = [accepted, accepts](std::string& value) {
    const std::string given = value;
    return accepts(value) ? "" : "expected " + accepted + "; got '" + given + "'";
  };
  return {check, /*validator_desc=*/""};
}

/// CLI11 would wrap a negative number round.
bool is_in_range(const std::string& value, std::uint64_t least, std::uint64_t most) {
  std::uint64_t number = 0;
  const bool is_number = value.find('-') == std::string::npos && CLI::detail::lexical_cast(value, number);
  return is_number && least <= number && number <= most;
}

}  // namespace

std::string format_help(const CLI::App* command, const std::string& path, CLI::AppFormatMode /*mode*/) {
  std::string help = command->get_description() + "\n\n" + usage_line(*command, path);
  help += "Example: " + command->get_footer() + "\n";
  if (command->get_parent() == nullptr) help += "\nCommands, each of which has its own --help:\n";
  for (const CLI::App* each : command->get_subcommands({}))
    help += help_entry(each->get_name(), each->get_description());

  std::string arguments;
  for (const CLI::Option* option : command->get_options()) {
    if (option->get_positional()) arguments += option_entry(*option);
  }
  if (!arguments.empty()) help += "\nArguments:\n" + arguments;
  for (const std::string& group : command->get_groups()) {
    help += "\n" + group + ":\n";
    for (const CLI::Option* option : command->get_options()) {
      if (option->nonpositional() && option->get_group() == group) help += option_entry(*option);
    }
  }
  return help;
}

std::string explain_usage_error(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  const CLI::App& command = chosen.empty() ? app : *chosen[0];
  const std::string path = chosen.empty() ? app.get_name() : app.get_name() + " " + command.get_name();
  return printable(explain(app, command, error)) + "\nRun `" + path + " --help` for usage.";
}

CLI::Validator whole_number(std::uint64_t least, std::uint64_t most) {
  const std::string range =
      most == UINT64_MAX ? join({"of ", least, " or more"}) : join({"from ", least, " to ", most});
  return accepting("a whole number " + range,
                   [=](const std::string& value) { return is_in_range(value, least, most); });
}

CLI::Validator real_number() {
  return accepting("a number", [](const std::string& value) {
    double number = 0;
    return CLI::detail::lexical_cast(value, number);
  });
}

CLI::Validator positive_number() {
  return accepting("a number above 0", [](const std::string& value) {
    double number = 0;
    return CLI::detail::lexical_cast(value, number) && number > 0 && std::isfinite(number);
  });
}

CLI::Validator size_in_bytes() {
  return accepting("a number of bytes, such as 12288 or 12K", [](std::string& value) {
    try {
      return value.find('-') == std::string::npos && CLI::AsSizeValue(/*kb_is_1000=*/false)(value).empty() &&
             is_in_range(value, 0, INT64_MAX);
    } catch (const CLI::ValidationError&) {
      return false;
    }
  });
}

CLI::Option* limit_to(CLI::Option* option, const std::vector<std::string>& words) {
  const auto is_listed = [words](const std::string& value) {
    return std::count(words.begin(), words.end(), value) > 0;
  };
  option->description(option->get_description() + " Choose " + as_alternatives(words) + ".");
  return option->type_name("NAME")->check(accepting(as_alternatives(words), is_listed));
}

}  // namespace trefoil::cli
