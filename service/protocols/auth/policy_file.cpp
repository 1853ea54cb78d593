#include "service/protocols/auth/policy_file.h"

#include <algorithm>

#include "common/failure.h"

namespace besd {

namespace {

// ".../Email=" and the like become Subject's names for the attributes.
std::string with_usual_attributes(std::string_view pattern) {
  std::string text = lower(pattern);
  for (const char* spelling : {"/email=", "/e="}) text = replace_all(text, spelling, "/emailaddress=");
  return replace_all(text, "/userid=", "/uid=");
}

// OpenSSL prints each byte beyond ASCII as \xC3, and policies are often pasted from OpenSSL's output.
std::string with_bytes_unescaped(std::string_view pattern) {
  std::string text;
  while (!pattern.empty()) {
    unsigned byte = 0;
    if (pattern.starts_with("\\x") && pattern.size() >= 4)
      std::from_chars(&pattern[2], &pattern[2] + 2, byte, 16);
    const bool is_escape = byte >= 0x80;
    text += is_escape ? static_cast<char>(byte) : pattern[0];
    pattern.remove_prefix(is_escape ? 4 : 1);
  }
  return text;
}

// regcomp would silently read Java's "\d" as the letter, and a DENY with that escape would deny nobody.
void refuse_letter_escapes(std::string_view pattern) {
  for (size_t i = 0; i + 1 < pattern.size(); ++i) {
    if (pattern[i] != '\\') continue;
    ++i;
    if (std::isalpha(static_cast<unsigned char>(pattern[i])) != 0)
      fail("\\{} is not part of POSIX's regular expressions; use a class such as [0-9]", pattern[i]);
  }
}

// Policies leave the slash in "CN=host/node" unescaped. A value with "=" keeps its escapes, so that the value
// cannot pose as several attributes.
std::string as_policies_spell(const Subject& subject) {
  std::string text;
  for (const auto& [attribute, value] : subject.parts()) {
    const std::string safe_value = contains(value, "=") ? replace_all(value, "/", "\\/") : value;
    text += fmt::format("/{}={}", attribute, with_controls_escaped(safe_value));
  }
  return text;
}

// The words of a file. A quoted text is one word, and a comment runs from "#" to the end of its line.
class PolicyWords {
 public:
  explicit PolicyWords(std::string_view text) {
    for (const std::string_view line : lines(text)) {
      ++line_;
      add_words_of(trim(line));
    }
  }

  bool at_end() const { return next_ == words_.size(); }

  // Takes the next word if the word is `keyword`.
  bool take_if(std::string_view keyword) {
    if (at_end() || !same_ignoring_case(words_[next_].text, keyword)) return false;
    take(keyword);
    return true;
  }

  void expect(std::string_view keyword) {
    const std::string word = take(keyword);
    if (!same_ignoring_case(word, keyword))
      refuse_word(fmt::format("expected {}, but found {}", keyword, in_quotes(word)));
  }

  std::string take(std::string_view wanted) {
    if (at_end()) refuse_word(fmt::format("the file ends where {} should follow", wanted));
    line_ = words_[next_].line;
    return words_[next_++].text;
  }

  // Takes a word, and gives what `read` makes of the word.
  template <class Read>
  auto take_as(std::string_view wanted, const Read& read) {
    const std::string word = take(wanted);
    try {
      return read(word);
    } catch (const std::runtime_error& error) {
      refuse_word(error.what());
    }
  }

 private:
  struct Word {
    std::string text;
    int line = 0;
  };

  [[noreturn]] void refuse_word(std::string_view problem) const { fail("line {}: {}", line_, problem); }

  // A backslash at the end continues a rule, and means nothing more, since every rule starts with a keyword.
  void add_words_of(std::string_view line) {
    if (line.ends_with('\\')) line.remove_suffix(1);
    for (line = trim(line); !line.empty() && line[0] != '#'; line = trim(line)) {
      const bool is_quoted = line[0] == '"' || line[0] == '\'';
      const size_t end =
          is_quoted ? closing_quote_in(line) : std::min(line.find_first_of(" \t\"'"), line.size());
      const std::string_view word = is_quoted ? line.substr(1, end - 1) : line.substr(0, end);
      words_.push_back({std::string(word), line_});
      line.remove_prefix(is_quoted ? end + 1 : end);
    }
  }

  // A name may have an apostrophe, so a quotation ends only at the end of a word, and outside any inner
  // quotation.
  size_t closing_quote_in(std::string_view line) const {
    bool is_in_inner_quotation = false;
    for (size_t i = 1; i < line.size(); ++i) {
      const bool ends_word = i + 1 == line.size() || contains(" \t#", line.substr(i + 1, 1));
      if (line[i] == line[0] && ends_word && !is_in_inner_quotation) return i;
      if (line[i] == '"' && line[0] != '"') is_in_inner_quotation = !is_in_inner_quotation;
      if (line[i] == '\\') ++i;
    }
    refuse_word("a quotation mark is not closed");
  }

  std::vector<Word> words_;
  size_t next_ = 0;
  int line_ = 0;  // Of the word that was last read.
};

std::string issuer_in(const std::string& word) { return Subject::parse(word).text(); }

// Several patterns each have double quotes, and a single pattern need not.
std::vector<SubjectPattern> wildcard_patterns_in(const std::string& list) {
  if (!contains(list, "\"")) return {SubjectPattern::from_wildcards(trim(list))};
  std::vector<SubjectPattern> patterns;
  const auto parts = split(list, "\"");
  for (size_t i = 0; i < parts.size(); ++i) {
    const bool is_quoted = i % 2 == 1 && i + 1 < parts.size();
    if (is_quoted) {
      patterns.push_back(SubjectPattern::from_wildcards(parts[i]));
    } else if (!trim(parts[i]).empty()) {
      fail("{} is not within double quotes", in_quotes(trim(parts[i])));
    }
  }
  return patterns;
}

SigningRules unless_none(SigningRules rules) {
  if (rules.empty()) fail("it has no rule");
  return rules;
}

}  // namespace

SubjectPattern SubjectPattern::from_regex(std::string_view text) {
  SubjectPattern pattern;
  pattern.text_ = with_usual_attributes(with_bytes_unescaped(text));
  // regcomp would read only up to a zero byte.
  if (pattern.text_.find('\0') != std::string::npos) fail("a pattern has a zero byte");
  refuse_letter_escapes(pattern.text_);
  auto regex = std::make_unique<regex_t>();
  if (const int error = regcomp(regex.get(), pattern.text_.c_str(), REG_EXTENDED | REG_ICASE); error != 0) {
    std::array<char, 128> cause{};
    regerror(error, regex.get(), cause.data(), cause.size());
    fail("{} is not a regular expression: {}", in_quotes(text), cause.data());
  }
  pattern.regex_.reset(regex.release(), [](regex_t* compiled) {
    regfree(compiled);
    delete compiled;
  });
  return pattern;
}

SubjectPattern SubjectPattern::from_wildcards(std::string_view text) {
  std::string regex = with_bytes_unescaped(text);
  for (const char* special : {"\\", ".", "[", "(", ")", "{", "+", "|", "^", "$"})
    regex = replace_all(regex, special, fmt::format("\\{}", special));
  return from_regex(replace_all(replace_all(regex, "?", "."), "*", ".*"));
}

bool SubjectPattern::matches(const Subject& subject) const {
  const std::string spelling = as_policies_spell(subject);
  // IGTF's own files have names such as "CA G4 [Run by the Issuer]", with nothing escaped.
  if (same_ignoring_case(spelling, text_)) return true;
  // POSIX finds the longest match, so the match is the whole spelling if the whole spelling matches.
  regmatch_t found{};
  if (regexec(regex_.get(), spelling.c_str(), 1, &found, 0) != 0) return false;
  return found.rm_so == 0 && found.rm_eo == std::ssize(spelling);
}

// Each rule is: TO Issuer "NAME"|SELF PERMIT|DENY Subject "REGEX"
SigningRules parse_namespaces(std::string_view text) {
  PolicyWords words(text);
  SigningRules rules;
  std::string issuer;
  while (!words.at_end()) {
    // A further PERMIT or DENY is about the same issuer.
    if (rules.empty()) words.expect("TO");
    if (rules.empty() || words.take_if("TO")) {
      words.expect("Issuer");
      issuer = words.take_if("SELF") ? "" : words.take_as("the issuer", issuer_in);
    }
    const bool denies = words.take_if("DENY");
    if (!denies) words.expect("PERMIT");
    words.expect("Subject");
    rules.push_back({issuer, !denies, words.take_as("a pattern", SubjectPattern::from_regex)});
  }
  return unless_none(std::move(rules));
}

// Each block is: access_id_CA X509 'NAME'  pos_rights globus CA:sign  cond_subjects globus '"PATTERN" ...'
SigningRules parse_signing_policy(std::string_view text) {
  PolicyWords words(text);
  SigningRules rules;
  while (!words.at_end()) {
    for (const char* keyword : {"access_id_CA", "X509"}) words.expect(keyword);
    const std::string issuer = words.take_as("the issuer", issuer_in);
    for (const char* keyword : {"pos_rights", "globus", "CA:sign", "cond_subjects"}) words.expect(keyword);
    do {
      words.expect("globus");
      for (SubjectPattern& pattern : words.take_as("the subjects", wildcard_patterns_in))
        rules.push_back({issuer, true, std::move(pattern)});
    } while (words.take_if("cond_subjects"));
  }
  return unless_none(std::move(rules));
}

}  // namespace besd
