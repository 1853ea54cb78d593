#include "service/model/use/advice.h"

#include <fmt/format.h>

#include "service/model/use/request_flags.h"

namespace besd {

namespace {

constexpr double high_memory_use = 0.95;
constexpr double low_time_use = 0.6;
constexpr Duration least_time_waste = 10min;

double as_real(std::optional<std::int64_t> number) { return static_cast<double>(number.value_or(0)); }

class Adviser {
 public:
  Adviser(const Activity& activity, const AdviceContext& context)
      : activity_(activity),
        usage_(activity.usage),
        context_(context),
        waste_(usage_.waste & waste_in(usage_, 0ms)),
        asked_(size_asked_for(usage_)),
        needed_(wastes(wastes_processors) ? size_needed(usage_) : asked_),
        gpus_needed_(usage_.gpus.value_or(0) - unwanted_gpus(usage_) -
                     (wastes(wastes_gpus) ? spare_gpus(usage_) : 0)) {
    // A job with whole nodes has all of their GPUs.
    if (gpus_needed_ < usage_.gpus.value_or(0) - unwanted_gpus(usage_) && asked_.is_exclusive)
      give_up_whole_nodes();
  }

  std::vector<Advice> advise() {
    on_idle_nodes();
    on_processors();
    on_gpus();
    const size_t before_memory = advice_.size();
    on_memory();
    if (advice_.size() == before_memory) keep_memory();
    if (advice_.size() == before_memory) give_up_whole_memory();
    on_time();
    return std::move(advice_);
  }

 private:
  bool wastes(Waste kind) const { return (waste_ & kind) != 0; }

  void give_up_whole_nodes() {
    if (!needed_.is_exclusive) return;
    needed_.is_exclusive = false;
    const auto busy = static_cast<std::int64_t>(busy_processors(usage_) + 0.9);
    needed_.per_task = std::max(needed_.per_task, divided_up(busy, needed_.tasks));
  }

  // Each component of a heterogeneous job has options of its own, and we know only their sums.
  std::string asking_for(const std::string& flags, std::string_view less) const {
    if (usage_.form.is_heterogeneous) return fmt::format("ask for {} in the components concerned", less);
    return "ask for " + flags;
  }

  std::string without_exclusive(const std::string& flags) const {
    return flags.empty() ? "leave out --exclusive"
                         : "leave out --exclusive, and " + asking_for(flags, "fewer");
  }

  void on_idle_nodes() {
    if (needed_.nodes == asked_.nodes) return;
    say("idle-node",
        "{} of its {} nodes did nothing. Start the program on all of them with srun or mpiexec, or {}.",
        asked_.nodes - needed_.nodes, asked_.nodes,
        asking_for(size_flags(usage_, asked_, needed_), "fewer --nodes"));
  }

  void on_processors() {
    if (!wastes(wastes_processors) || size_needed(usage_) == size_without_idle_nodes(usage_)) return;
    const double busy = busy_processors(usage_);
    const std::int64_t processors = usage_.usable_processors.value_or(usage_.processors.value_or(0));
    const std::string flags = size_flags(usage_, asked_, needed_);
    const std::string cure = asked_.is_exclusive ? without_exclusive(flags) : asking_for(flags, "fewer");
    if (busy >= 0.7 && busy <= 1.1) {
      say("serial-program", "It kept one of its {} processors busy, so the program is probably serial. {}.",
          processors, as_sentence(cure));
    } else {
      const bool loses_tasks = needed_.tasks < asked_.tasks && usage_.form.processor_option != "cpus";
      say("idle-processors", "It kept {:.{}f} of its {} processors busy. {}.{}", busy, busy < 0.1 ? 2 : 1,
          processors, as_sentence(cure),
          loses_tasks
              ? " If each task does a part of the work, first give all the parts to the tasks that remain."
              : "");
    }
  }

  void on_gpus() {
    if (!wastes(wastes_gpus)) return;
    const std::int64_t idle = spare_gpus(usage_);
    const std::int64_t gpus = idle + gpus_needed_;
    if (idle == 0) {
      const std::string flag = gpu_flag(usage_, needed_, needed_.nodes, "MODEL");
      return say("low-gpu-use",
                 "It kept its {} {:.0f}% busy. Ask for fewer, or for a smaller model or slice, with {}.",
                 gpus == 1 ? "GPU" : "GPUs", 100 * low_gpu_utilization(usage_).value_or(0), flag);
    }
    Strings flags{size_flags(usage_, asked_, needed_)};
    if (!asked_.is_exclusive || flags.front().empty()) flags.clear();
    if (gpus_needed_ == 0) {
      Strings options;
      if (usage_.form.gpus != 0) options.push_back(gpu_option(usage_));
      if (asked_.is_exclusive) options.emplace_back("--exclusive");
      const std::string more = flags.empty() ? "" : ", and " + asking_for(flags.front(), "fewer");
      return say("idle-gpu", "It left {} idle. Check that the program can use a GPU, or leave out {}{}.",
                 gpus == 1 ? "its GPU" : fmt::format("all {} of its GPUs", gpus), join(options, " and "),
                 more);
    }
    if (usage_.form.gpus != gpus_needed_ || !asked_.is_exclusive)
      flags.push_back(gpu_flag(usage_, needed_, gpus_needed_));
    const std::string cure =
        asked_.is_exclusive ? without_exclusive(join(flags, " ")) : asking_for(join(flags, " "), "fewer");
    say("idle-gpu", "It left {} of its {} GPUs idle. {}.", idle, gpus, as_sentence(cure));
  }

  // One option sets the memory of all the job's nodes, so the fullest node decides.
  double memory_needed() const {
    const auto fullest = static_cast<double>(context_.fullest_node_bytes.value_or(0));
    return headroom * std::max(as_real(usage_.peak_memory_bytes), fullest * as_real(needed_.nodes));
  }

  double most_memory() const {
    const MaybeCount per_node = context_.ceilings.memory_per_node;
    return per_node ? static_cast<double>(*per_node) * as_real(needed_.nodes) : 1e18;
  }

  std::string flag_for_memory(double bytes) const {
    return memory_flag(usage_, needed_, gpus_needed_, bytes, most_memory());
  }

  std::string more_memory(double bytes) const {
    if (as_real(usage_.memory_bytes) >= 0.99 * most_memory())
      return "No node of its partition has more, so use another partition, or more nodes";
    return as_sentence(asking_for("more, such as " + flag_for_memory(bytes), "more"));
  }

  void on_lack_of_memory() {
    const double peak = as_real(std::max(usage_.peak_memory_with_cache_bytes, usage_.peak_memory_bytes));
    const char* by_whom =
        usage_.peak_memory_with_cache_bytes ? "The kernel's peak" : "The highest that was seen";
    const std::string seen = peak > 0 ? fmt::format(" {} was {}.", by_whom, human_bytes(peak)) : "";
    const double given = as_real(usage_.memory_bytes);
    const std::string amount = given > 0 ? fmt::format("its {} of ", human_bytes(given)) : "";
    say("too-little-memory", "It ran out of {}memory.{} {}.", amount, seen,
        more_memory(2 * std::max(given, peak)));
  }

  void on_memory() {
    if (activity_.reason.code == reason::out_of_memory) return on_lack_of_memory();
    if (!has_settled(usage_, context_.settle) || !knows_memory(usage_)) return;
    const double given = as_real(usage_.memory_bytes);
    const double peak = as_real(usage_.peak_memory_bytes);
    // The accounting's figure may include file cache, which fills whatever there is.
    if (peak >= high_memory_use * given && usage_.source.empty())
      return say("too-little-memory", "It used {} of its {} of memory. {}.", human_bytes(peak),
                 human_bytes(given), more_memory(memory_needed()));
    if (!wastes(wastes_memory)) return;
    say_memory_is_spare(given, peak);
    if (activity_.state == State::running)
      advice_.back().text += " It may need more later, so look again once it has ended.";
  }

  void say_memory_is_spare(double given, double peak) {
    const std::string used =
        fmt::format("It used at most {} of its {} of memory", human_bytes(peak), human_bytes(given));
    if (memory_needed() >= given) {
      const auto fullest = static_cast<double>(context_.fullest_node_bytes.value_or(0));
      return say("too-much-memory", "{}, but {} on one node. Spread the work evenly, and {}.", used,
                 human_bytes(fullest), asking_for(flag_for_memory(headroom * peak), "less"));
    }
    const bool is_a_guess = needed_.nodes > 1 && !context_.fullest_node_bytes;
    say("too-much-memory", "{}. {}{}.", used,
        as_sentence(asking_for(flag_for_memory(memory_needed()), "less")),
        is_a_guess ? ", if its nodes need the same" : "");
  }

  // Unless a job names its memory for each node, it loses memory with each processor or GPU that it gives up.
  void keep_memory() {
    const std::string& option = usage_.form.memory_option;
    const bool is_for_each_node = option == "mem" && usage_.chose_memory;
    if (advice_.empty() || !usage_.memory_bytes || is_for_each_node || usage_.form.is_heterogeneous) return;
    double part_kept = as_real(processors_that_bring_memory(usage_, needed_)) /
                       as_real(processors_that_bring_memory(usage_, asked_));
    if (option == "mem-per-gpu")
      part_kept = as_real(gpus_needed_) / as_real(std::max<std::int64_t>(1, usage_.gpus.value_or(1)));
    const double given = as_real(usage_.memory_bytes);
    const double given_on_busy_nodes = given * as_real(needed_.nodes) / as_real(asked_.nodes);
    const double needed = knows_memory(usage_) ? memory_needed() : given_on_busy_nodes;
    if (part_kept >= 1 || part_kept * given >= needed) return;
    advice_.back().text += fmt::format(" To keep enough memory, add {}.", flag_for_memory(needed));
  }

  // With fewer processors, a job that has all of its nodes' memory would still keep others out.
  void give_up_whole_memory() {
    const std::int64_t on_each_node = usage_.form.memory_amount.value_or(0);
    const bool is_for_each_node =
        usage_.form.memory_option == "mem" &&
        (on_each_node == 0 || (asked_.is_exclusive && usage_.memory_bytes == on_each_node * asked_.nodes));
    Usage smaller = usage_;
    smaller.chose_memory = true;
    if (advice_.empty() || needed_ == asked_ || usage_.chose_memory || !is_for_each_node ||
        !has_spare_memory(smaller))
      return;
    advice_.back().text += fmt::format(" Also {}, or it will still hold {} of memory.",
                                       asking_for(flag_for_memory(memory_needed()), "less"),
                                       human_bytes(as_real(usage_.memory_bytes)));
  }

  void on_time() {
    if (!usage_.time_limit || !usage_.wall_time) return;
    const Duration limit = *usage_.time_limit;
    const Duration ran = *usage_.wall_time;
    // A limit on processor time gives the same reason, well before the wall time limit.
    if (activity_.reason.code == reason::time_limit && ran + 1min >= limit * 9 / 10) {
      const Duration more = std::min(2 * limit, context_.ceilings.time.value_or(2 * limit));
      const std::string cure = more > limit ? "Ask for more, such as " + time_flag(more)
                                            : "Its partition allows no more, so use another partition, or "
                                              "have the program save its work and go on";
      say("too-little-time", "It ran out of its {}. {}.", human_duration(limit), cure);
    }
    const Duration needed = from_seconds(headroom * in_seconds(ran)) + 1min;
    const bool is_low =
        in_seconds(ran) < low_time_use * in_seconds(limit) && limit - needed >= least_time_waste;
    if (activity_.state == State::finished && is_low && has_settled(usage_, context_.settle)) {
      say("too-much-time", "It took {} of its {}. It may start sooner with {}.", human_duration(ran),
          human_duration(limit), time_flag(needed));
    }
  }

  static std::string as_sentence(const std::string& text) {
    return upper(text.substr(0, 1)) + text.substr(1);
  }

  template <class... Args>
  void say(const char* code, fmt::format_string<Args...> text, Args&&... args) {
    advice_.push_back({code, fmt::format(text, std::forward<Args>(args)...)});
  }

  const Activity& activity_;
  const Usage& usage_;
  const AdviceContext& context_;
  const unsigned waste_;  // Advice is given only on what the job was found to waste.
  const JobSize asked_;
  JobSize needed_;
  const std::int64_t gpus_needed_;
  std::vector<Advice> advice_;
};

}  // namespace

std::vector<Advice> advise(const Activity& activity, const AdviceContext& context) {
  return Adviser(activity, context).advise();
}

}  // namespace besd
