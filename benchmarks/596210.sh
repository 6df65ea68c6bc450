# The cycle of bugs/596210 as a bare shell loop. Usage: sh 596210.sh CYCLES spin|nap|grep
# The last word says how it waits for a log line. The fastest way is the baseline.

# Each takes a file, a text, and how many such lines there must be.
await_grep() {
    until [ "$(grep -c "$2" "$1")" -ge "$3" ]; do :; done
}
await_lines() {
    seen=0
    while [ $seen -lt "$3" ]; do
        if read -r line; then
            case $line in *"$2"*) seen=$((seen + 1)) ;; esac
        else
            $pause
        fi
    done <"$1"
}
case $2 in
    grep) await=await_grep ;;
    spin) await=await_lines pause=: ;;
    nap) await=await_lines pause="usleep 500" ;;
esac

start_broker() {
    broker >>/tmp/out 2>&1 &
    broker=$!
    $await /tmp/out "Broker running" "$1"
}
start_master() {
    master >>/tmp/out 2>&1 &
    master=$!
    $await log/MasterLog "The MASTER is ready" "$1"
}
stop_broker() { kill -TERM $broker && wait $broker || exit 1; }
stop_master() { kill -QUIT $master && wait $master || exit 1; }

i=0
while [ $i -lt "$1" ]; do
    for file in /tmp/out log/MasterLog log/CollectorLog log/NegotiatorLog log/SchedLog; do
        : >$file
    done
    start_broker 1
    start_master 1
    if [ $((RANDOM % 2)) = 0 ]; then
        stop_broker; start_broker 2; stop_master; start_master 2
    else
        stop_master; start_master 2; stop_broker; start_broker 2
    fi
    stop_master
    stop_broker
    i=$((i + 1))
done
