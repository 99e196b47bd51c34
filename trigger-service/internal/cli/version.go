package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "belfry version",
		RunE: func(*cobra.Command, []string) error {
			return a.Result(map[string]string{"version": version(), "go": runtime.Version()}, func() {
				a.Linef("belfry %s (%s, %s/%s)", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			})
		},
	}
}

// release is set by the linker, in release archives and images.
var release string

// version is the release, or else the module's, which the go command takes from the tag or the commit.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
