#!/bin/bash
awk '$3 >= 500 && $3 < 600' access.log | wc -l >errors.txt
