package main

import "github.com/spf13/cobra"

func clientCommands(process) []*cobra.Command { return nil }
