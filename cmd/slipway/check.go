package main

import "github.com/spf13/cobra"

func configCommands(process) []*cobra.Command { return nil }
