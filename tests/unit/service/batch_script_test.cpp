#include "service/model/activity/batch_script.h"

#include <rapidcheck.h>

#include "service/model/activity/array_indexes.h"
#include "service/model/activity/sbatch_options.h"
#include "tests/unit/support/unit.h"

namespace {

JobSpec settled(const std::string& directives, JobSpec spec = {}) {
  spec.script = "#!/bin/sh\n" + directives + "\ntrue\n";
  Findings findings;
  settle_options(spec, {}, findings);
  findings.refuse_if_any();
  return spec;
}

std::string options_of(const std::string& directives, JobSpec spec = {}) {
  return join(settled(directives, std::move(spec)).scheduler_options, " ");
}

}  // namespace

TEST(directives_are_read_as_sbatch_reads_them) {
  CHECK_TEXT(options_of("#SBATCH -N2 -n 4 --part=a,b --mail-user 'a b' # --qos=x"),
             "--nodes=2 --ntasks=4 --partition=a,b --mail-user=a b");
  CHECK_TEXT(options_of("#SBATCH --exclusive --nice --mem=1G\n\n# note\n#SBATCH --mem-per-cpu=2G"),
             "--exclusive --nice --mem-per-cpu=2G");
  CHECK_TEXT(options_of("##SBATCH -N2\n# SBATCH -N2\n #SBATCH -N2\ntrue\n#SBATCH -N2"), "");
  CHECK_TEXT(options_of("#SBATCH --a-plugins-option 3"), "--a-plugins-option=3");
  CHECK_HAS(error_of([] { settled("#SBATCH --n=2"); }), "could be");
  CHECK_HAS(error_of([] { settled("#SBATCH --time"); }), "needs a value");
}

TEST(a_jobs_own_elements_override_options_and_those_override_directives) {
  CHECK_TEXT(options_of("#SBATCH -t 5 -q low", {.wall_seconds = 60, .scheduler_options = {"--qos=high"}}),
             "--qos=high");
  CHECK_TEXT(options_of("#SBATCH -n 8 -c 2 --gpus=1", {.needs = {.processors = 3}}), "--gpus=1");
}

TEST(resource_options_become_needs) {
  const JobSpec spec =
      with_resource_options_applied(settled("#SBATCH -n3 -c2 --mem-per-cpu=1g --gres=gpu:t4:2 -t 1-2 -q x"));
  CHECK(spec.needs.processors == 6U && spec.needs.memory == Count{6} << 30 &&
        spec.wall_seconds == 26U * 3600);
  CHECK(spec.needs.resources.at(0).model == "t4" && spec.needs.resources.at(0).count == 2);
  CHECK_TEXT(join(spec.scheduler_options, " "), "--qos=x");
}

TEST(sbatch_times) {
  CHECK(parse_sbatch_time("30") == 1800U && parse_sbatch_time("10:05") == 605U &&
        parse_sbatch_time("1:00:01") == 3601U);
  CHECK(parse_sbatch_time("1-1") == 90000U && parse_sbatch_time("1-0:1") == 86460U);
  CHECK(!parse_sbatch_time("") && !parse_sbatch_time("1:2:3:4") && !parse_sbatch_time("1-2-3") &&
        !parse_sbatch_time("soon"));
}

TEST(array_indexes_have_lists_steps_and_a_limit) {
  const ArrayIndexes indexes = ArrayIndexes::parse(" 9,0-6:3,3%2");
  CHECK_TEXT(spell_indexes(indexes.all()), "0,3,6,9");
  CHECK(indexes.most_at_once() == 2);
  for (const char* wrong : {"", "1,", "-1", "1-", "1%", "1-2-3", "99999999999"})
    error_of([&] { ArrayIndexes::parse(wrong); });
}

TEST(spelt_indexes_read_back_the_same) {
  CHECK(rc::check([](const std::set<std::uint8_t>& chosen) {
    RC_PRE(!chosen.empty());
    const std::vector<std::int64_t> indexes(chosen.begin(), chosen.end());
    const ArrayIndexes read = ArrayIndexes::parse(spell_indexes(indexes));
    RC_ASSERT(read.all() == indexes);
    RC_ASSERT(read.count() == indexes.size());
  }));
}
