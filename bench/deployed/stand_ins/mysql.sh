# Debian's package has made the data folder, which a new volume takes over.
set -e
cat > /run/mysqld/first.sql <<SQL
ALTER USER root@localhost IDENTIFIED BY '$MYSQL_ROOT_PASSWORD';
CREATE DATABASE IF NOT EXISTS $MYSQL_DATABASE;
CREATE USER IF NOT EXISTS $MYSQL_USER IDENTIFIED BY '$MYSQL_PASSWORD';
GRANT ALL ON $MYSQL_DATABASE.* TO $MYSQL_USER;
SQL
# MySQL, too, writes a binary log by default.
exec mariadbd --user=mysql --log-bin --skip-name-resolve --init-file=/run/mysqld/first.sql "$@"
