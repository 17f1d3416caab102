package main

import (
	"runtime"
	"runtime/debug"
)

// version is set by a release build, with -ldflags "-X main.version=...".
var version string

func init() {
	if version != "" {
		return
	}
	version = "dev"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" && build.Main.Version != "(devel)" {
		version = build.Main.Version
	}
}

type versionCmd struct{}

func (*versionCmd) Help() string { return examples("rollupd version") }

func (*versionCmd) Run(con *console) error {
	con.printf("rollupd %s (%s, %s/%s)", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return nil
}
