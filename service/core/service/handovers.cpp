#include "service/core/service/handovers.h"

namespace besd {

namespace {

class RelationResolver {
 public:
  RelationResolver(const ServiceParts& parts, const Caller& caller, const JobSpec& spec)
      : parts_(parts), caller_(caller), spec_(spec), store_(parts.store.read()) {}

  // A job may wait only for what its owner may read, since it could otherwise learn of another's job, or copy
  // that job's files.
  void add(const Dependency& dependency) {
    const auto [known, is_new] = must_finish_.emplace(dependency.after, dependency.must_finish);
    if (is_new) parts_.permitted(caller_, Action::read_contents, *store_, dependency.after);
    if (dependency.must_finish) known->second = true;
  }

  // Add every dependency first: a dependency that is given says for itself whether any end will do.
  void add(const Handover& handover) {
    if (!seen_.emplace(handover.from, handover.pattern).second) return;
    const Activity source = parts_.permitted(caller_, Action::read_contents, *store_, handover.from);
    if (handover.pattern.empty() && spec_.mends != 0 && source.rerun_as)
      return add_inputs_of_rerun(*source.rerun_as);
    if (handover.pattern.empty())
      return add_inputs_of(source.parent ? find_activity(*store_, *source.parent) : source, handover);
    Handover& added = handovers.emplace_back(located(handover, source));
    const bool must_finish = must_finish_.emplace(source.id, true).first->second;
    if (must_finish) added.finished_elements = source.elements.all.value_or(0);
  }

  std::vector<Dependency> dependencies() const {
    std::vector<Dependency> all;
    all.reserve(must_finish_.size());
    for (const auto& [id, must_finish] : must_finish_) all.push_back({id, must_finish});
    return all;
  }

  std::vector<Handover> handovers;
  Strings owed_inputs;

 private:
  Handover located(Handover handover, const Activity& holder) const {
    const auto terms = parts_.file_terms.of(*store_, holder);
    if (!terms->job.ours())
      refuse(Refusal::invalid,
             "job {} was submitted straight to the scheduler, so the service does not know its files; use "
             "them where the job wrote them",
             handover.from);
    handover.folder = terms->job.folder();
    handover.working_directory = terms->job.spec.working_directory;
    handover.is_of_array = holder.is_array();
    return handover;
  }

  void add_inputs_of(const Activity& holder, const Handover& handover) {
    const Handover own_inputs = located(handover, holder);
    if (!parts_.file_terms.of(*store_, holder)->has_inputs) return;
    if (holder.phase == Phase::awaiting_files || holder.phase == Phase::staging_in)
      refuse(Refusal::invalid, "the inputs of job {} have yet to come; wait until it has them", holder.id);
    if (holder.started || holder.state == State::finished) return handovers.push_back(own_inputs);

    // A job that never started may lack some uploads, and the inputs that it was to take from an earlier run.
    const Job earlier = store_->job(holder);
    require_sent_again(earlier);
    if (store_->arrived_count(holder.id) > 0) handovers.push_back(own_inputs);
    inherit_inputs(earlier);
  }

  // A further rerun keeps the inputs of the last one, unless their upload broke off.
  void add_inputs_of_rerun(ActivityId id) {
    Activity rerun = parts_.permitted(caller_, Action::read_contents, *store_, id);
    if (rerun.parent) rerun = find_activity(*store_, *rerun.parent);
    const Job earlier = store_->job(rerun);
    const bool has_own = store_->arrived_count(rerun.id) > 0 && store_->files_to_come(earlier).empty();
    if (has_own) handovers.push_back(located({.from = rerun.id}, rerun));
    if (!has_own || !rerun.started) inherit_inputs(earlier);
  }

  void inherit_inputs(const Job& earlier) {
    for (const Handover& inherited : earlier.spec.handovers) {
      const bool is_new = inherited.pattern.empty() && inherited_.insert(inherited.from).second;
      if (is_new) handovers.push_back(inherited);
    }
  }

  // Nobody knows what an archive or a manifest that never came would have held.
  void require_sent_again(const Job& earlier) {
    for (const auto& name : store_->files_to_come(earlier)) {
      if (name == earlier.spec.awaited_manifest ||
          std::ranges::binary_search(earlier.spec.awaited_archives, name))
        refuse(Refusal::invalid, Refusal::conflict,
               "the upload to job {} broke off, so it lacks some of its inputs; submit the job anew",
               earlier.activity.id);
      if (std::ranges::binary_search(spec_.awaited_files, name)) continue;
      owed_inputs.push_back(name);
      if (spec_.awaited_manifest.empty())
        refuse(Refusal::invalid, Refusal::conflict,
               "job {} never got its input {}; send that with the rerun, or submit the job anew",
               earlier.activity.id, in_quotes(name));
    }
  }

  const ServiceParts& parts_;
  const Caller& caller_;
  const JobSpec& spec_;
  const std::shared_ptr<const StoreReader> store_;
  std::map<ActivityId, bool> must_finish_;
  std::set<std::pair<ActivityId, std::string>> seen_;
  std::set<ActivityId> inherited_;
};

}  // namespace

void resolve_relations(const ServiceParts& parts, const Caller& caller, JobSpec& spec) {
  RelationResolver resolver(parts, caller, spec);
  for (const Dependency& dependency : spec.dependencies) resolver.add(dependency);
  for (const Handover& handover : spec.handovers) resolver.add(handover);
  spec.dependencies = resolver.dependencies();
  spec.handovers = std::move(resolver.handovers);
  spec.owed_inputs = std::move(resolver.owed_inputs);
}

}  // namespace besd
