# It looks for the daemon's end at most LOOKS times. LAUNCH is how the shell then comes to rm.
pid=$(cat app.pid)
export pid
kill "$pid"
sleep 0.005
while [ "$LOOKS" -ne 0 ] && kill -0 "$pid" 2>/dev/null; do
    LOOKS=$((LOOKS - 1))
    eval "${NAP:-sleep 0.05}"
done
$HELPER
$LAUNCH rm -rf outbox
