#include "service/formats/sbatch/typed_request.h"

#include <rapidcheck.h>

#include "service/formats/sbatch/sbatch_variables.h"
#include "service/model/activity/array_indexes.h"
#include "service/model/activity/needs_text.h"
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
             "--exclusive --nice --mem=1G --mem-per-cpu=2G");
  CHECK_TEXT(options_of("#SLURM -n1\n#SBATCH hetjob\n#SBATCH -n2", {.scheduler_options = {"-c3"}}),
             "--ntasks=1 --cpus-per-task=3 : --ntasks=2");
  CHECK_TEXT(options_of("##SBATCH -N2\n# SBATCH -N2\n #SBATCH -N2\ntrue\n#SBATCH -N2"), "");
  CHECK_TEXT(options_of("#SBATCH --a-plugins-option 3"), "--a-plugins-option=3");
  CHECK_HAS(error_of([] { settled("#SBATCH --n=2"); }), "could be");
  CHECK_HAS(error_of([] { settled("#SBATCH --time"); }), "needs a value");
}

TEST(a_jobs_own_elements_override_options_and_those_override_directives) {
  CHECK_TEXT(options_of("#SBATCH -t 5 -q low", {.wall_seconds = 60, .scheduler_options = {"--qos=high"}}),
             "--qos=low --qos=high");
  CHECK_TEXT(options_of("#SBATCH --mem=1G", {.scheduler_options = {"--mem-per-cpu=1"}}), "--mem-per-cpu=1");
}

TEST(processors_in_all_resize_a_scripts_tasks_before_they_change_their_number) {
  const auto with_six = [](const std::string& directives) {
    return options_of(directives, {.needs = {.processors = 6}});
  };
  CHECK_TEXT(with_six(""), "--cpus-per-task=6");
  CHECK_TEXT(with_six("#SBATCH -n1 -c8"), "--ntasks=1 --cpus-per-task=6");
  CHECK_TEXT(with_six("#SBATCH -n2 -c8"), "--ntasks=2 --cpus-per-task=3");
  CHECK_TEXT(with_six("#SBATCH -n4 -c2"), "--cpus-per-task=2 --ntasks=3");
  CHECK_TEXT(with_six("#SBATCH -n8"), "");
  CHECK_HAS(error_of([&] { with_six("#SBATCH -n4 -c4"); }), "whole tasks");
}

TEST(options_are_read_into_the_jobs_own_fields) {
  JobSpec spec = settled(
      "#SBATCH -n3 -c2 --mem-per-cpu=1g --gres=gpu:t4:2 -t 1-2 -q x -p a -A b --mail-type=END\n"
      "#SBATCH -d afterok:7:8_2,after:9+5?singleton -M One");
  CHECK(spec.needs.processors == 6U && spec.needs.memory == Count{6} << 30 &&
        spec.wall_seconds == 26U * 3600);
  CHECK(spec.needs.resources.at(0).model == "t4" && spec.needs.resources.at(0).count == 2);
  CHECK(spec.quality_of_service == "x" && spec.needs.partition == "a" && spec.projects == Strings{"b"});
  CHECK(spec.scheduler_dependencies == Strings{"7", "8_2", "9"} && spec.waits_for_namesakes);
  CHECK(spec.clusters == Strings{"one"} && !spec.has_untyped_needs());
  for (const char* directive : {"-N1-2", "-w a", "--overcommit", "-C a|b", "--a-plugins-option"})
    CHECK(settled(std::string("#SBATCH ") + directive).has_untyped_needs());

  spec = settled("#SBATCH -t 5 --time-min=2 --mem-per-cpu=1 -p a");
  change_request(spec, {.wall_seconds = 60, .memory_per_node = 1 << 20});
  CHECK_TEXT(join(spec.scheduler_options, " "), "--time-min=2 --partition=a");
}

TEST(variables_stand_for_options) {
  CHECK_TEXT(option_of_variable("SBATCH_GPUS_PER_NODE", "2").value().text(), "--gpus-per-node=2");
  CHECK_TEXT(option_of_variable("SBATCH_TIMELIMIT", "5").value().text(), "--time=5");
  CHECK_TEXT(option_of_variable("SBATCH_REQUEUE", "1").value().text(), "--requeue");
  CHECK(!option_of_variable("SBATCH_REQUEUE", "0") && !option_of_variable("SBATCH_TIME", "5"));
  const Exports exports = exports_in({{"export", "A,all,B='x,y'"}});
  CHECK(exports.takes_all && exports.names == Strings{"A"} && exports.assigned == Variables{{"B", "x,y"}});
}

TEST(sbatch_times) {
  CHECK(parse_clock_time("30") == 1800U && parse_clock_time("10:05") == 605U &&
        parse_clock_time("1:00:01") == 3601U);
  CHECK(parse_clock_time("1-1") == 90000U && parse_clock_time("1-0:1") == 86460U);
  CHECK(!parse_clock_time("") && !parse_clock_time("1:2:3:4") && !parse_clock_time("1-2-3") &&
        !parse_clock_time("soon"));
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
