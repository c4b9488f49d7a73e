// Files and folders that must not outlive the command, even if Ctrl-C or another signal ends it.
#pragma once

#include <filesystem>

namespace trefoil::cli {

/// While one exists, a signal that would end the command waits. Hold one from creating a file until a Temporary
/// has it, and over steps that must all happen or none.
class SignalBlock {
 public:
  SignalBlock();
  SignalBlock(const SignalBlock&) = delete;
  SignalBlock& operator=(const SignalBlock&) = delete;
  ~SignalBlock();
};

/// Removes its path when it is destroyed or a signal ends the command.
class Temporary {
 public:
  enum class Removal { UnlessFilled, WithContents };  ///< these differ only for a folder

  explicit Temporary(std::filesystem::path path, Removal removal = Removal::UnlessFilled);
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary();

  const std::filesystem::path& path() const { return path_; }
  void remove() const;
  /// Makes it permanent.
  void keep();

 private:
  std::filesystem::path path_;
  Removal removal_;
};

}  // namespace trefoil::cli
