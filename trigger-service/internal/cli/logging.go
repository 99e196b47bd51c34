package cli

import (
	"io"
	"log/slog"

	"github.com/spf13/pflag"
)

// logging is the flags of a command that runs for long.
type logging struct{ level, format string }

func (l *logging) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.level, "log-level", "info", "debug, info, warn or error.")
	flags.StringVar(&l.format, "log-format", "text", "text or json.")
	addTwin(flags.Lookup("log-level"))
	addTwin(flags.Lookup("log-format"))
}

func (l *logging) logger(to io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(l.level)) != nil {
		return nil, usagef("--log-level: %.40q is not one of debug, info, warn, error", l.level)
	}
	options := &slog.HandlerOptions{Level: level}
	switch l.format {
	case "text":
		return slog.New(slog.NewTextHandler(to, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(to, options)), nil
	}
	return nil, usagef("--log-format: %.40q is not one of text, json", l.format)
}
