"""This repository's Pulumi program."""
