# The functions that firmhand defines in a board's shell. They need no file and no outside program.
# They are typed as one line in single quotes, so they hold none, and each line ends its command.
# Lines are joined as they stand, after comments and indentation have been dropped.

# Obey "NUMBER,VERB DATA", given twice so that damage shows, and each number only once.
# s starts a command and a adds to it; as capitals they also run it. p sends a page of the result.
_fh(){ [ "$1" ]&&[ "$1" = "$2" ]||return;set -- "${1%%,*}" "${1#*,}";
  case $2 in p*)_fh_page ${2#p};return;;esac;
  _fh_say $1;
  if [ $1 -gt $_fh1 ];then _fh1=$1;
    case $2 in [sS]*)_fh_c=;;esac;_fh_c=$_fh_c${2#?};
    case $2 in [sa]*)return;;esac;
    _fh_n=$1 _fh_s= _fh_d= _fh_b=-999;trap "" INT;eval "$(_fh_run)";trap - INT;
    _fh_j=$OLDPWD;cd "$PWD" 2>&-;OLDPWD=$_fh_j;
  fi;_fh_page 0 @PAGE_WORDS@;};

# A name without a path is one of BusyBox's own.
_fh_has(){ case $1 in */*)[ -x "$1" ];;*)[ "$1" ];;esac;};

# A frame is followed by its MD5, or by itself again.
_fh_say(){ _fh_j=$1;
  [ ${#1} -gt 120 ]&&_fh_has "$_fh_md5"&&_fh_j=$(echo "$1"|$_fh_md5);
  echo "@"":$1%${_fh_j%% *}:""@";};

# Splitting all the output for each page is slow, so the 400 words from _fh_b on are kept in _fh_w.
_fh_page(){ [ $1 -ge $_fh_b -a $(($1+$2)) -le $((_fh_b+400)) ]||
    { _fh_pick $1 400 " " $_fh_d;_fh_b=$1 _fh_w=$_fh_j _fh_l=$_fh_u;};
  _fh_pick $(($1-_fh_b)) $2 , $_fh_w;_fh_say $_fh_n,$_fh_s,$_fh_x,$_fh_l,$1$_fh_j;};
_fh_pick(){ _fh_j= _fh_k=$2 _fh_p=$3 _fh_u=$(($#-3));[ $1 -gt $_fh_u ]&&return;shift $(($1+3));
  for _fh_i;do _fh_j=$_fh_j$_fh_p$_fh_i;_fh_k=$((_fh_k-1));[ $_fh_k = 0 ]&&break;done;};

# Output goes down one pipe (4), and the command's state down another. Both end with a tag, since a
# background job may hold them open. What this prints is assignments for the shell itself.
_fh_run(){ exec 3>&1;
  { { exec 3>&-;(_fh_do);printf "\n$_fh_t %s\n" $?;}|_fh_state >&3;} 4>&1|_fh_keep;};

_fh_do(){ trap "exit 130" INT;
  _fh_j=$_fh_c;case $_fh_c in *\\*)_fh_j=$(printf " $_fh_c");;esac;
  if [ -c /dev/null ];then exec </dev/null;else exec <&-;fi;eval "$_fh_j" >&4 2>&4 4>&-;
  { _fh_j=$?;set +aeux;} 2>&-;unset IFS;[ "$BASH" ]&&set -o posix;
  for _fh_i in $_fh_v;do eval "[ \"\${$_fh_i+x}\" ]"||echo unset $_fh_i;done;
  export PWD;export -p;printf "umask ";umask;echo $_fh_t;exec >&4 2>&4;exit $_fh_j;};

# A second Ctrl-C kills what has ignored the first.
_fh_state(){ s= v= i= j=;trap "i=1;[ \$j ]&&_fh_stop 2>&-;j=1" INT;
  while :;do IFS= read -r l||{ [ $i ]||break;i=;continue;};
    case $l in "$_fh_t")printf "{ %s\n_fh_v=\"$v\";} 2>&-\n" "$s";;
      "$_fh_t "*)echo _fh_s=${l#* };break;;
      "export "*=*)n=${l%%=*};n=${n#* };case $n in *[!A-Za-z0-9_]*);;*)v="$v $n";;esac;;esac;
    s=$s$_fh_nl$l;
  done;printf "$_fh_z$_fh_t$_fh_z" >&4;};

# The command is the child of the process that is beside this one in its pipeline.
_fh_stop(){ read -r x </proc/self/stat||return;p=${x%% *};x=${x##*) };x=${x#* };
  _fh_each ${x%% *} _fh_beside;};
_fh_beside(){ [ $1 = $p ]||_fh_each $1 _fh_kill;};
_fh_kill(){ kill -STOP $1;_fh_each $1 _fh_kill;kill -9 $1;};
_fh_each(){
  for f in /proc/[0-9]*/stat;do read -r x <$f||continue;x=${x##*) };x=${x#* };f=${f#/*/};
    [ "${x%% *}" = $1 ]&&$2 ${f%/*};
  done;};

# What background jobs print later goes to the console.
_fh_keep(){ LC_ALL=C d=. e=;_fh_get;[ "$l" ]||{ e=1;_fh_get;};
  if [ "$l" = $_fh_t ];then :;
  elif _fh_has "$_fh_64";then d=$(_fh_copy _fh_raw|$_fh_64);else d=$(_fh_copy _fh_hex);fi;
  echo "_fh_d=\"$d\"";exec 5<&0;
  (exec <&5 >&2 3>&-;while IFS= read -r l;do printf "%s\n" "$l";done)& };

# A piece that fills the pattern _fh_m ended by its length; any other, at a separator.
_fh_copy(){ n=0 z=$_fh_z;[ $e ]&&$1 "";
  until [ "$l" = $_fh_t ];do
    [ $n -gt @MAX_OUTPUT_BYTES@ ]||{ n=$((n+${#l}));
      case $l in $_fh_m)z=;;*)z=$_fh_z n=$((n+1));;esac;$1 "$l";};
    _fh_get||break;
  done;};
_fh_raw(){ printf "%s$z" "$1";};
_fh_hex(){ s=$1 i=0;printf " .";
  while [ "$s" ];do r=${s#?};printf %02x "$_fh_q${s%"$r"}";s=$r i=$((i+1));
    [ $((i%36)) = 0 ]&&printf " .";
  done;[ "$z" ]&&printf $_fh_x;};

_fh_t=@TAG@ _fh_q=$(printf \\47) _fh_nl=$(printf "\n.") _fh_v=;_fh_nl=${_fh_nl%.};
# In a rescue shell with no /proc, BusyBox names programs that it then cannot start.
_fh_find(){ [ "$(echo|$1 2>&-)" ]&&command -v $1;};
_fh_64=$(_fh_find base64 2>&-) _fh_md5=$(_fh_find md5sum 2>&-);

# Pieces are separated by NUL where `read` can do that, and otherwise by newlines.
if printf "a\0b"|{ read -r -d "" -n 9 l 2>&-&&[ "$l" = a ];};then
  _fh_get(){ IFS= read -r -d "" -n 128 l;};_fh_z=\\0 _fh_x=00 _fh_m=????????????????;
  _fh_m=$_fh_m$_fh_m;_fh_m=$_fh_m$_fh_m$_fh_m$_fh_m;
else _fh_get(){ IFS= read -r l;};_fh_z=\\n _fh_x=0a _fh_m=$_fh_t;fi;
HISTCONTROL=ignorespace:$HISTCONTROL _fh1=0
