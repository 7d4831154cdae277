package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

// publish writes a suite's table to performance.md, and a comparison's chart.
func publish(opts options, t *table) error {
	path := filepath.Join(opts.docsDir, "performance.md")
	page, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		page = []byte("# Performance\n")
	} else if err != nil {
		return err
	}
	spliced, err := splice(string(page), opts.suite, t.markdown()+"\n"+caption(opts))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := os.WriteFile(path, []byte(spliced), 0o644); err != nil || !t.compares {
		return err
	}
	return os.WriteFile(filepath.Join(opts.docsDir, "performance.svg"), []byte(t.chart()), 0o644)
}

// splice replaces what is between a suite's markers, or else appends them.
func splice(page, suite, content string) (string, error) {
	begin, end := "<!-- bench:"+suite+" -->", "<!-- /bench:"+suite+" -->"
	section := begin + "\n" + content + end
	if !strings.Contains(page, begin) && !strings.Contains(page, end) {
		return page + "\n" + section + "\n", nil
	}
	before, rest, _ := strings.Cut(page, begin)
	_, after, ok := strings.Cut(rest, end)
	if !ok {
		return "", fmt.Errorf("want %s and then %s", begin, end)
	}
	return before + section + after, nil
}

var modelName = regexp.MustCompile(`model name\s*: (.*)`)

// caption says how the figures were taken, and on what.
func caption(opts options) string {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := modelName.FindSubmatch(info); match != nil {
		processor = string(match[1])
	}
	command := fmt.Sprintf("go run . -suite %s -runs %d -duration %s", opts.suite, opts.runs, opts.duration)
	if opts.shrink > 1 {
		command += fmt.Sprint(" -shrink ", opts.shrink)
	}
	return fmt.Sprintf("Taken with `%s` in `bench`, with %s on %d cores of %s.\n", command, runtime.Version(), runtime.NumCPU(), processor)
}
