# The cycle of bugs/short as a bare shell loop. Usage: sh short.sh CYCLES
i=0
while [ $i -lt "$1" ]; do
    brief </dev/null >/tmp/out 2>&1 || exit 1
    i=$((i + 1))
done
