package cli

import (
	"context"
	"errors"
	"io"
	"os"
)

// readInput reads the file at path, or standard input for -. A file that cannot be read is wrong usage.
func readInput[T any](ctx context.Context, stdin io.Reader, path string, read func(name string, r io.Reader) (T, error)) (T, error) {
	value, err := interruptibly(ctx, func() (none T, _ error) {
		if path == "-" {
			return read("stdin", stdin)
		}
		file, err := os.Open(path)
		if err != nil {
			return none, err
		}
		defer file.Close()
		return read(path, file)
	})
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return value, usagef("%v", err)
	}
	return value, err
}
