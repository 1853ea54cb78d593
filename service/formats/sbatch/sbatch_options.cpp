#include "service/formats/sbatch/sbatch_options.h"

#include <algorithm>

#include "common/failure.h"

namespace besd {

namespace {

enum class Takes { nothing, a_value, maybe_a_value };

struct KnownOption {
  std::string_view name;
  char letter;  // Or a space.
  Takes takes;
  bool is_newer;  // The site's sbatch may lack it, so only that sbatch can say what a part of the name means.
};

// Each word is a name, or a letter, a colon and a name.
constexpr std::string_view flags =
    "contiguous h:help H:hold ignore-pbs no-requeue O:overcommit s:oversubscribe parsable Q:quiet reboot "
    "spread-job test-only usage use-min-nodes v:verbose V:version W:wait";
constexpr std::string_view options_with_optional_values =
    "exclusive get-user-env nice k:no-kill propagate requeue";
constexpr std::string_view options_with_values =
    "A:account acctg-freq a:array batch bb bbf b:begin D:chdir cluster cluster-constraint M:clusters comment "
    "C:constraint "
    "container S:core-spec cores-per-socket cpu-freq cpus-per-gpu c:cpus-per-task deadline delay-boot "
    "d:dependency "
    "m:distribution e:error x:exclude export export-file extra B:extra-node-info gid gpu-bind gpu-freq "
    "G:gpus "
    "gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint i:input J:job-name kill-on-invalid-dep "
    "L:licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus network "
    "F:nodefile "
    "w:nodelist N:nodes n:ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode "
    "o:output "
    "p:partition power prefer priority profile q:qos reservation signal sockets-per-node switches "
    "tasks-per-node "
    "thread-spec threads-per-core t:time time-min tmp uid wait-all-nodes wckey wrap";

// Releases after 22.05 added these.
constexpr std::string_view newer_flags = "consolidate-segments external spread-segments stepmgr";
constexpr std::string_view newer_options_with_optional_values = "oom-kill-step resv-ports";
constexpr std::string_view newer_options_with_values =
    "container-id container-type mem-update ntasks-per-tres resources segment tres-bind tres-per-task";

const std::vector<KnownOption>& known_options() {
  static const std::vector<KnownOption> all = [] {
    std::vector<KnownOption> table;
    const auto add = [&](std::string_view list, Takes takes, bool is_newer) {
      for (const auto word : words(list)) {
        const bool has_letter = word[1] == ':';
        table.push_back({has_letter ? word.substr(2) : word, has_letter ? word[0] : ' ', takes, is_newer});
      }
    };
    add(flags, Takes::nothing, false);
    add(options_with_values, Takes::a_value, false);
    add(options_with_optional_values, Takes::maybe_a_value, false);
    add(newer_flags, Takes::nothing, true);
    add(newer_options_with_values, Takes::a_value, true);
    add(newer_options_with_optional_values, Takes::maybe_a_value, true);
    return table;
  }();
  return all;
}

// A name may be cut short, as far as it stays unlike every other name. Null if the name is unknown.
const KnownOption* option_named(std::string_view name) {
  std::vector<const KnownOption*> longer;
  for (const KnownOption& known : known_options()) {
    if (known.name == name) return &known;
    if (!known.is_newer && known.name.starts_with(name)) longer.push_back(&known);
  }
  if (longer.size() > 1)
    fail("--{} could be --{} or --{}; write the name in full", printable(name), longer[0]->name,
         longer[1]->name);
  return longer.empty() ? nullptr : longer[0];
}

class OptionReader {
 public:
  explicit OptionReader(const Strings& all_words) : words_(all_words) {}

  SbatchOptions read() {
    while (next_ < words_.size()) {
      const std::string& word = words_[next_++];
      if (contains(word, std::string_view("\0", 1))) fail("an option holds a zero byte");
      if (word == ":" || is_among(lower(word), "hetjob packjob")) {
        found_.push_back({component_separator});
      } else if (word.starts_with("--") && word.size() > 2) {
        read_long(word.substr(2));
      } else if (word.starts_with('-') && word.size() > 1) {
        read_letters(word.substr(1));
      } else {
        fail("{} is not an option", in_quotes(word));
      }
    }
    return std::move(found_);
  }

 private:
  void read_long(const std::string& word) {
    const size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    std::optional<std::string> value;
    if (equals != std::string::npos) value = word.substr(equals + 1);
    if (const KnownOption* known = option_named(name)) return add(*known, std::move(value));
    const bool may_have_value =
        next_ < words_.size() && !words_[next_].starts_with('-') && words_[next_] != ":";
    if (!value && may_have_value) value = words_[next_++];
    found_.push_back({name, std::move(value)});
  }

  void read_letters(const std::string& letters) {
    for (size_t i = 0; i < letters.size(); ++i) {
      const auto known = std::ranges::find(known_options(), letters[i], &KnownOption::letter);
      if (known == known_options().end() || letters[i] == ' ')
        fail("sbatch has no option {}", in_quotes("-" + letters.substr(i, 1)));
      if (known->takes != Takes::nothing) return add(*known, unless_empty(letters.substr(i + 1)));
      add(*known, std::nullopt);
    }
  }

  void add(const KnownOption& known, std::optional<std::string> value) {
    if (value && known.takes == Takes::nothing) fail("--{} takes no value", known.name);
    if (!value && known.takes == Takes::a_value) {
      if (next_ == words_.size()) fail("--{} needs a value", known.name);
      value = words_[next_++];
    }
    if (value && contains(*value, std::string_view("\0", 1))) fail("--{} holds a zero byte", known.name);
    std::string_view name = known.name;
    if (name == "tasks-per-node") name = "ntasks-per-node";
    if (name == "cluster") name = "clusters";
    found_.push_back({std::string(name), std::move(value)});
  }

  const Strings& words_;
  size_t next_ = 0;
  SbatchOptions found_;
};

// What follows the mark, if the line starts as a directive. sbatch still obeys its oldest mark.
std::optional<std::string_view> after_mark(std::string_view line) {
  for (const std::string_view mark : {"#SBATCH", "#SLURM"}) {
    if (line.starts_with(mark)) return line.substr(mark.size());
  }
  return std::nullopt;
}

// Empty if the line is a directive, or looks like none.
std::string why_unread(std::string_view line, bool is_past_header) {
  const std::string_view start = trim(line);
  if (start.starts_with("#PBS") || start.starts_with("#BSUB")) return "only #SBATCH lines are read";
  if (!start.starts_with("#SBATCH") && !start.starts_with("#SLURM -")) return "";
  if (is_past_header) return "as under sbatch, a directive after the first command is not read";
  return line.starts_with('#') ? "" : "as under sbatch, a directive must start its line";
}

}  // namespace

Strings option_words(std::string_view text) {
  Strings found;
  bool is_in_word = false;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote == 0 && c == '#') break;
    if (quote == 0 && (c == ' ' || c == '\t')) {
      is_in_word = false;
      continue;
    }
    if (!is_in_word) found.emplace_back();
    is_in_word = true;
    if (c == '\\' && i + 1 < text.size()) {
      found.back() += text[++i];
    } else if (c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else {
      found.back() += c;
    }
  }
  if (quote != 0) fail("a quotation mark is not closed");
  return found;
}

SbatchOptions parse_sbatch_options(const Strings& words) { return OptionReader(words).read(); }

SbatchOptions parse_scheduler_option(const std::string& text) {
  // After an equals sign, all that follows is the value.
  const bool is_one_word = text.starts_with("--") && text.find('=') < text.find(' ');
  return parse_sbatch_options(is_one_word ? Strings{text} : option_words(text));
}

Directives directives_in(std::string_view script) {
  constexpr size_t most_remarks = 20;
  Directives directives;
  bool is_past_header = false;
  long number = 0;
  for (const auto line : split(script, "\n")) {
    ++number;
    if (!trim(line).empty() && !trim(line).starts_with('#')) is_past_header = true;
    if (std::string why = why_unread(line, is_past_header); !why.empty()) {
      if (directives.unread.size() < most_remarks) directives.unread.emplace_back(number, std::move(why));
    } else if (const auto text = after_mark(line); text && !is_past_header) {
      try {
        for (SbatchOption& option : parse_sbatch_options(option_words(*text))) {
          option.line = number;
          directives.options.push_back(std::move(option));
        }
      } catch (const std::runtime_error& error) {
        if (directives.problems.size() < most_remarks) directives.problems.emplace_back(number, error.what());
      }
    }
  }
  return directives;
}

std::optional<std::string> last_value(const SbatchOptions& options, std::string_view name) {
  const auto last = std::ranges::find(options.rbegin(), options.rend(), name, &SbatchOption::name);
  if (last == options.rend()) return std::nullopt;
  return last->value.value_or("");
}

bool is_among(std::string_view name, std::string_view names) {
  return std::ranges::count(words(names), name) > 0;
}

void drop_options(SbatchOptions& options, std::string_view names) {
  std::erase_if(options, [&](const SbatchOption& option) { return is_among(option.name, names); });
}

bool may_stand_for(std::string_view name, std::string_view full_name) {
  if (name == full_name) return true;
  const bool is_known = std::ranges::count(known_options(), name, &KnownOption::name) > 0;
  return !is_known && full_name.starts_with(name);
}

bool is_flag_option(std::string_view name) {
  // Its variable is a flag, even where the option may have a value.
  if (name == "requeue") return true;
  const auto known = std::ranges::find(known_options(), name, &KnownOption::name);
  return known != known_options().end() && known->takes == Takes::nothing;
}

std::optional<size_t> words_in_option(std::string_view word) {
  if (word.size() < 2 || word[0] != '-' || word[1] == ' ') return std::nullopt;
  const bool is_long = word[1] == '-';
  const std::string_view name = split(word.substr(2), "=").front();
  const auto known = std::ranges::find_if(known_options(), [&](const KnownOption& one) {
    return is_long ? one.name == name : one.letter == word[1];
  });
  if (known == known_options().end()) return std::nullopt;
  const bool holds_value = is_long ? contains(word, "=") : word.size() > 2;
  return known->takes == Takes::a_value && !holds_value ? 2 : 1;
}

}  // namespace besd
