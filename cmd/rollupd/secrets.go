package main

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

// Errors quote what they are about, and end up in logs. So a secret in the wrong
// place is stopped here, before any command can quote it, send it or store it.

// takesSecret names the flags whose values no error quotes.
var takesSecret = []string{"redis", "mysql", "url", "key", "admin-key"}

var secretShape = regexp.MustCompile(strings.Join([]string{
	`://[^/@]*:[^/]*@`,                           // any URL with a login
	`(?i:mysql|mariadb|redis|valkey)[\w+]*:/.*@`, // a store's URL, however badly escaped
	`:.*@(tcp\d?\(|unix\(|/|[\w.-]+:\d+(/|$))`,   // a DSN, or a URL without its scheme
	`[?&](sentinel_)?password=`,
	`rollupd_[A-Z2-7]{26}`, // an API key
}, "|"))

// plainWord matches a mistyped command, flag, date or duration.
var plainWord = regexp.MustCompile(`^(.{0,3}|--[a-z-]+|[a-z-]{0,15}|[-+\d.]{1,10}[a-z]{0,2})$`)

// refuseMisplacedSecrets checks the command's arguments, flags and variables.
func refuseMisplacedSecrets(parsed *kong.Context) error {
	values := slices.Clone(parsed.Selected().Positional)
	for _, flag := range parsed.Flags() {
		values = append(values, flag.Value)
	}
	for _, value := range values {
		if !slices.Contains(takesSecret, value.Name) && secretShape.MatchString(written(value.Target)) {
			return usagef("%s seems to hold a password or a key; those go only in --redis, --mysql, --key and --admin-key", value.ShortSummary())
		}
	}
	return nil
}

// written returns the text that a flag or an argument was given.
func written(target reflect.Value) string {
	if list, ok := target.Interface().([]string); ok {
		return strings.Join(list, ",") // a comma in a password splits it
	}
	return fmt.Sprint(reflect.Indirect(target))
}

// withoutInput ends the parser's message where it quotes anything but a plain
// word. What the parser could not place may be a secret of any shape.
func withoutInput(message string, args []string) string {
	end, source := len(message), ""
	find := func(text, name string) {
		if plainWord.MatchString(text) {
			return
		}
		for _, echo := range []string{text, strconv.Quote(text), strconv.Quote(strings.ToLower(text))} {
			if at := strings.Index(message, echo); at >= 0 && at < end {
				end, source = at, name
			}
		}
	}
	for i, arg := range args {
		flag, value, _ := strings.Cut(arg, "=")
		for _, text := range []string{arg, flag, value} {
			find(text, fmt.Sprintf("word %d after rollupd", i+1))
		}
	}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "ROLLUPD_") {
			find(value, "the value of "+name)
		}
	}
	if source == "" {
		return message
	}
	return fmt.Sprintf("%s(%s, not shown in case it is a secret)", message[:end], source)
}
