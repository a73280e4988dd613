#!/usr/bin/env bash
# The audit of write-audit-publish: fails if a branch or a staged commit deletes rows, or changes a column that it must not.
# Usage: check.sh TABLE BRANCH_OR_WAP_ID COLUMNS_THAT_MAY_CHANGE
# The status is 0 if it may be published, 1 if it may not, and 2 if the check could not be made.
set -euo pipefail
compare=("${FEEDD:-feedd}" diff "$1" main "$2" --merge-base)

"${compare[@]}" --summary --format table
"${compare[@]}" --exclude-columns "$3" --ops update,delete --format table --exit-code
echo "$2 may be published"
