/* What the scripts in shells/ ask at each press of Tab: `besom --complete WORD...`, where the last
 * word is the one being typed. The answer's first line is `files`, `folders` or `words`. Each word
 * then has a line, with a tab before its description if it has one. For `--flag=va` the words are
 * only the values. */
#pragma once

#define COMPLETE_ROLE "--complete"

/* `words` ends with NULL. */
void complete_print(char **words);
