#!/bin/bash
sed -i '1s/bush/bash/' /usr/local/bin/greet && chmod +x /usr/local/bin/greet
