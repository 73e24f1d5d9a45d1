package cmdline

import (
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestArrange(t *testing.T) {
	app := &cli.App{
		Flags:    []cli.Flag{&cli.StringFlag{Name: "c"}, &cli.BoolFlag{Name: "verbose"}},
		Commands: []*cli.Command{{Name: "run", Flags: []cli.Flag{&cli.StringFlag{Name: "p"}, &cli.BoolFlag{Name: "explain"}}}},
	}
	for given, want := range map[string]string{
		"db -c run --verbose":        "-c run --verbose -- db",
		"db run":                     "-- db run",
		"-c=x -- -db":                "-c=x -- -db",
		"run job --explain -p -Dk=v": "run --explain -p -Dk=v -- job",
		"run - -h":                   "run -h --",
		"run -":                      "run -- -",
		"--verbose run job":          "--verbose is a flag of the shell; those of gadwall run come after run",
		"db -c":                      "the flag -c needs a value",
		"run job --explian":          "gadwall run has no flag --explian; did you mean --explain?",
		"-phunter2":                  "gadwall has no flag -p; see gadwall --help",
		"-x":                         "gadwall has no flag -x; see gadwall --help",
	} {
		_, args, err := arrange(app, strings.Fields("gadwall "+given))
		if got := strings.TrimPrefix(strings.Join(args, " "), "gadwall "); err == nil && got != want || err != nil && err.Error() != want {
			t.Errorf("%s: got %q, %v; want %s", given, got, err, want)
		}
	}
}
