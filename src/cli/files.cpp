#include "cli/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <forward_list>
#include <map>
#include <memory>
#include <system_error>

#include "cli/temporary.h"
#include "core/error.h"
#include "graph/model_source.h"
#include "runtime/access.h"

namespace trefoil::cli {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

std::error_code last_error() { return {errno, std::generic_category()}; }

Status cannot(const char* action, const std::string& path, const std::string& reason) {
  return {StatusCode::BadFile, join({"cannot ", action, " '", path, "': ", reason})};
}

/// Complete files under hidden names, each beside the file that it will replace.
class Drafts {
 public:
  Status add(const std::string& path, const std::string& contents) {
    TREFOIL_LET(destination, destination_of(path));
    std::error_code error = make_folder(fs::path(destination).parent_path());
    if (!error) error = write(destination, contents);
    if (error) return cannot("write", path, error.message());
    drafts_.push_back({&made_.front(), destination});
    return {};
  }

  Status publish() {
    const SignalBlock block;
    for (const auto& [draft, destination] : drafts_) {
      std::error_code error;
      fs::rename(draft->path(), destination, error);
      if (error) return cannot("write", destination, error.message());
    }
    for (Temporary& each : made_) each.keep();
    return {};
  }

 private:
  std::error_code make_folder(const fs::path& folder) {
    std::error_code error;
    if (fs::exists(folder, error) || error) return error;
    error = make_folder(folder.parent_path());
    const SignalBlock block;
    if (!error && fs::create_directory(folder, error)) made_.emplace_front(folder);
    return error;
  }

  /// The process id keeps two commands that share a folder out of each other's drafts.
  int create_draft(const fs::path& folder, mode_t mode) {
    const SignalBlock block;
    for (;;) {
      const fs::path draft = folder / join({".trefoil-", getpid(), "-", names_tried_++});
      const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
      if (descriptor >= 0) made_.emplace_front(draft);
      if (descriptor >= 0 || errno != EEXIST) return descriptor;
    }
  }

  std::error_code write(const fs::path& destination, const std::string& contents) {
    struct stat old {};
    const bool replaces = stat(destination.c_str(), &old) == 0;
    // The draft of a private file must never be readable by others.
    const int descriptor = create_draft(destination.parent_path(), replaces ? 0600 : 0666);
    File file(descriptor >= 0 ? fdopen(descriptor, "wb") : nullptr);
    if (!file || std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size()) return last_error();
    if (std::fflush(file.get()) != 0) return last_error();
    if (replaces) {
      // Only root can give a file away, and some file systems have no modes, so neither failure is an error.
      [[maybe_unused]] const bool has_group =
          fchown(descriptor, old.st_uid, old.st_gid) == 0 || fchown(descriptor, geteuid(), old.st_gid) == 0;
      fchmod(descriptor, old.st_mode & 0777);
      // Otherwise a power cut could leave neither the old contents nor the new.
      if (fsync(descriptor) != 0 && errno != EINVAL) return last_error();
    }
    return std::fclose(file.release()) == 0 ? std::error_code() : last_error();
  }

  /// Destroys the newest first, so that a new folder is empty when its turn comes.
  struct NewestFirst : std::forward_list<Temporary> {
    ~NewestFirst() {
      while (!empty()) pop_front();
    }
  };

  NewestFirst made_;
  std::vector<std::pair<const Temporary*, std::string>> drafts_;
  int names_tried_ = 0;
};

}  // namespace

Result<std::string> read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) return cannot("read", path, last_error().message());
  std::string contents;
  char block[BUFSIZ];
  while (const std::size_t count = std::fread(block, 1, sizeof block, file.get())) contents.append(block, count);
  if (std::ferror(file.get()) != 0) return cannot("read", path, last_error().message());
  return contents;
}

Paths files_of(const Model& model, const std::string& path) {
  Paths files{path};
  // Where the model is a link, its data may lie beside the link or beside its target.
  std::error_code ignored;
  for (const fs::path& place : {fs::path(path), fs::canonical(path, ignored)}) {
    for (const std::string& name : detail::Access::source(model).external_files) {
      files.push_back(place.parent_path() / name);
    }
  }
  return files;
}

Result<std::string> destination_of(const std::string& path) {
  if (!fs::path(path).has_filename()) return invalid("a file name is needed", "got '", path, "'");
  std::error_code error;
  // Renaming would put a plain file in the place of /dev/null.
  if (fs::is_other(path, error)) return cannot("write", path, "it is a device or a pipe");
  fs::path destination = fs::absolute(path, error);
  constexpr int kMostLinks = 40;
  for (int links = 0; !error && links < kMostLinks; ++links) {
    destination = fs::weakly_canonical(destination, error);
    if (error) break;
    // That stops at the first part that does not exist, such as a link to nothing or a folder before "..".
    std::error_code absent;
    const fs::file_status status = fs::symlink_status(destination, absent);
    if (fs::is_directory(status)) return cannot("write", path, "it is a folder");
    if (fs::is_other(status)) return cannot("write", path, "it is a device or a pipe");
    if (!fs::is_symlink(status)) return destination.string();
    destination = destination.parent_path() / fs::read_symlink(destination, error);
  }
  return cannot("write", path, error ? error.message() : "its links form a loop");
}

Status check_outputs(const Paths& outputs, const Paths& inputs) {
  std::map<std::string, std::string> named;
  for (const std::string& output : outputs) {
    TREFOIL_LET(destination, destination_of(output));
    if (const auto [other, is_new] = named.emplace(destination, output); !is_new) {
      return invalid("two outputs are the same file", "'", other->second, "' and '", output, "'");
    }
    std::error_code absent;
    if (!fs::exists(destination, absent)) continue;
    for (const std::string& input : inputs) {
      if (!fs::equivalent(destination, input, absent)) continue;
      return invalid("an output would replace an input", "writing '", output, "' would destroy '", input, "'");
    }
  }
  return {};
}

Status write_files(const std::string& folder, const std::vector<NamedContents>& files, const Paths& inputs) {
  if (folder.empty()) return invalid("a folder's name is needed", "got ''");
  Paths paths;
  paths.reserve(files.size());
  for (const NamedContents& file : files) paths.push_back(fs::path(folder) / file.name);
  TREFOIL_TRY(check_outputs(paths, inputs));
  Drafts drafts;
  for (std::size_t i = 0; i < files.size(); ++i) TREFOIL_TRY(drafts.add(paths[i], files[i].contents));
  return drafts.publish();
}

Status write_file(const std::string& path, const std::string& contents, const Paths& inputs) {
  TREFOIL_TRY(check_outputs({path}, inputs));
  Drafts drafts;
  TREFOIL_TRY(drafts.add(path, contents));
  return drafts.publish();
}

Status check_writable(const std::string& path, const Paths& inputs) {
  TREFOIL_TRY(check_outputs({path}, inputs));
  return Drafts().add(path, "");
}

}  // namespace trefoil::cli
