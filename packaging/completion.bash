# shellcheck shell=bash
eval "$(bes completion)"
