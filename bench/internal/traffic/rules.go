package traffic

import (
	"io/fs"
	"math/rand/v2"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
)

// Rule is what it takes to aim at a detection rule: one that adds to an anomaly score.
// It is read with a few patterns, so that it owes nothing to either firewall's parser.
type Rule struct {
	ID       string
	Paranoia int

	variables  []string
	transforms []string
	pattern    *syntax.Regexp
	bytes      bool
	phrases    []string
	operator   string
}

// Rules returns the detection rules of the Core Rule Set.
func Rules() ([]*Rule, error) {
	files, err := fs.Glob(coreruleset.FS, "@owasp_crs/*.conf")
	if err != nil {
		return nil, err
	}
	var (
		secRule   = regexp.MustCompile(`^\s*SecRule\s+(\S+)\s+"(!?@\w+) ?((?:[^"\\]|\\.)*)"\s+"id:(\d+)(.*)`)
		score     = regexp.MustCompile(`setvar:'tx.(?:in|out)bound_anomaly_score_pl(\d)=\+`)
		transform = regexp.MustCompile(`\bt:(\w+)`)
		highByte  = regexp.MustCompile(`\\x\{?[89a-f][0-9a-f]`)
		rules     []*Rule
		latest    *Rule
	)
	for _, file := range files {
		content, err := fs.ReadFile(coreruleset.FS, file)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(strings.ReplaceAll(string(content), "\\\n", "")) {
			if parts := secRule.FindStringSubmatch(line); parts != nil {
				latest = &Rule{ID: parts[4], variables: strings.Split(parts[1], "|"), operator: parts[2], bytes: highByte.MatchString(parts[3])}
				for _, t := range transform.FindAllStringSubmatch(parts[5], -1) {
					latest.transforms = append(latest.transforms, t[1])
				}
				if err := latest.readArgument(parts[3]); err != nil {
					return nil, err
				}
			}
			if level := score.FindStringSubmatch(line); level != nil && latest.Paranoia == 0 && !strings.HasPrefix(line, "#") {
				latest.Paranoia, _ = strconv.Atoi(level[1])
				rules = append(rules, latest)
			}
		}
	}
	return rules, nil
}

func (r *Rule) readArgument(argument string) (err error) {
	switch r.operator {
	case "@rx":
		r.pattern, err = syntax.Parse(argument, syntax.Perl)
	case "@pm":
		r.phrases = strings.Fields(argument)
	case "@contains", "@streq", "@endsWith":
		r.phrases = []string{strings.ReplaceAll(argument, `\"`, `"`)}
	case "@pmFromFile":
		var content []byte
		content, err = fs.ReadFile(coreruleset.FS, "@owasp_crs/"+argument)
		for line := range strings.Lines(string(content)) {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				r.phrases = append(r.phrases, line)
			}
		}
	}
	return err
}

// sample appends a text that the pattern matches, unless its assertions get in the way.
func (r *Rule) sample(out []byte, re *syntax.Regexp, random *rand.Rand) []byte {
	char := func(c rune) []byte {
		if r.bytes && c < 256 {
			return append(out, byte(c))
		}
		return append(out, string(c)...)
	}
	least, most := re.Min, re.Max
	switch re.Op {
	case syntax.OpLiteral:
		for _, c := range re.Rune {
			if re.Flags&syntax.FoldCase != 0 && random.IntN(4) > 0 {
				c = unicode.ToLower(c)
			}
			out = char(c)
		}
		return out
	case syntax.OpCharClass:
		return char(fromClass(re.Rune, random))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return char(rune("abcxyz 019=,"[random.IntN(12)]))
	case syntax.OpAlternate:
		return r.sample(out, re.Sub[random.IntN(len(re.Sub))], random)
	case syntax.OpStar:
		least, most = 0, -1
	case syntax.OpPlus:
		least, most = 1, -1
	case syntax.OpQuest:
		least, most = 0, 1
	case syntax.OpRepeat:
	default:
		least, most = 1, 1
	}
	for count := 0; count < least || count != most && random.IntN(3) == 0; count++ {
		for _, sub := range re.Sub {
			out = r.sample(out, sub, random)
		}
	}
	return out
}

// fromClass favours printable ASCII, since a negated class is nearly all something else.
func fromClass(ranges []rune, random *rand.Rand) rune {
	var c rune
	for range 6 {
		i := 2 * random.IntN(len(ranges)/2)
		if c = ranges[i] + random.Int32N(min(ranges[i+1], max(ranges[i], '~'))-ranges[i]+1); ' ' <= c && c <= '~' {
			break
		}
	}
	return c
}
