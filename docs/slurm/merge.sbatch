#!/bin/bash
#SBATCH --job-name=widetail-merge

exec "${WIDETAIL:-widetail}" merge "$1" --out "$1/merged"
