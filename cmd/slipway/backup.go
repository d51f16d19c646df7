package main

import "github.com/spf13/cobra"

func upkeepCommands(process) []*cobra.Command { return nil }
