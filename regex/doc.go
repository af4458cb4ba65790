// Package regex matches one pattern or thousands in time linear in the text,
// whatever the pattern and whatever the text.
//
// The syntax and the results are those of package regexp: the leftmost match,
// and of those the one that Perl would prefer. An invalid byte in the text is
// U+FFFD. Backreferences and lookarounds cannot be matched in linear time, and
// are refused. A [Regexp] matches, finds and captures. A [Set] reports which of
// its patterns match. [Phrases] searches for a list of fixed strings.
//
// # Costs
//
// Linear is not the same as cheap: a hostile text can make each byte cost as much
// as the pattern is long. WorstCost gives that bound before a pattern is
// deployed, and a [Budget] stops a scan that costs more than its caller will pay.
//
// Automata are built while they run, so the first texts are slower than later
// ones, and a warm scan allocates nothing. Each concurrent scan has a cache of
// its own, which grows as needed up to [Options.ScanBytes]. Once they would
// exceed [Options.MemoryBytes] together, further scans wait their turn.
//
// # Limits
//
// A pattern may have 128 KiB, 1,000 levels of nesting and 100,000 instructions:
// about one for each character, class and operator, once counted repeats are
// written out. A set may have 100,000 patterns and 1,000,000 instructions. A
// list of phrases may total 4 MiB. A text may have any length.
package regex
